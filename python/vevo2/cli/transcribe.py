"""`vevo2 transcribe`: the words of a recording."""

import time
from typing import Annotated

from typer import Argument, Option

from vevo2.cli.arguments import read_recording
from vevo2.cli.console import progress_bars, say
from vevo2.cli.flags import ModelFlags


def transcribe(
    *,
    recording: Annotated[
        str, Argument(metavar="FILE", help="A recording of any length. - is standard input.")
    ],
    output: Annotated[
        str,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help=".txt, .srt, .vtt or .json. By default, the text is printed.",
            show_default=False,
        ),
    ] = "-",
    language: Annotated[
        str | None, Option(metavar="CODE", help="Such as en or zh. By default, it is detected.")
    ] = None,
    loading: ModelFlags,
) -> None:
    """Write down a recording's words, as text, as subtitles or with their times."""
    from vevo2.common.files import check_writable
    from vevo2.text.transcript import format_of

    started = time.perf_counter()
    if output != "-":
        format_of(output)
        check_writable(output, [recording])
    clip = read_recording(recording, may_be_silent=True)
    model = loading.load()
    with progress_bars() as progress:
        heard = model.transcribe(clip, language, progress=progress)
    if not heard.words:
        say(f"No words were heard in {clip.name}.")
    if output == "-":
        print(heard.formatted("txt"), end="", flush=True)
        return
    heard.save(output)
    timing = f"{heard.seconds:.1f} s of audio in {time.perf_counter() - started:.1f} s"
    say(f"{output}: {timing}" + (f", language {heard.language}" if heard.language else ""))
