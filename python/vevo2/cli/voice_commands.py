"""`vevo2 voice`: the user's named voices."""

import json
from typing import Annotated

from typer import Argument, Option

import vevo2
from vevo2.cli.arguments import read_text
from vevo2.cli.console import progress_bars, say, say_heard, warn_if_demo
from vevo2.cli.flags import Json, ModelFlags, TextFile
from vevo2.errors import InputError, OutputError
from vevo2.options import CONTROLS

Name = Annotated[str, Argument(metavar="NAME")]


def save(
    *,
    name: Name,
    recording: Annotated[str, Argument(metavar="FILE", help="A recording of the voice.")],
    text: Annotated[
        str | None,
        Option(
            "--text",
            "--voice-text",
            metavar="TEXT",
            help="What it says. By default, Whisper listens.",
        ),
    ] = None,
    text_file: TextFile = None,
    stretch: Annotated[
        str | None,
        Option(
            "--stretch",
            "--voice-stretch",
            metavar="START-END",
            help="The seconds to use, such as 30-42.",
        ),
    ] = None,
    no_style: Annotated[bool, Option("--no-style", help=CONTROLS["no_style"].help)] = False,
    force: Annotated[bool, Option("--force", help="Replace a voice of that name.")] = False,
    loading: ModelFlags,
) -> None:
    """Save a recording, and the model's codes for it, for use as --voice NAME."""
    from vevo2.voices import library

    try:
        library.place_for(name, force)
    except library.NameTakenError as error:
        raise OutputError(f"{error}: use --force to replace it") from None
    transcript = None if text is None and text_file is None else read_text(text, text_file)
    if no_style and transcript:
        raise InputError("give the recording's text or --no-style, not both")
    voice = vevo2.Voice(recording, False if no_style else transcript, stretch=stretch)
    model = loading.load()
    with progress_bars() as progress:
        differences = model.check_transcript(voice, progress=progress) if transcript else None
        model.encode_voice(voice, progress=progress)
    path = library.add(name, voice, model, force)
    if heard := voice.settled.heard:
        say_heard(heard)
    if differences:
        say(
            f"The transcript may not be what {voice.clip.name} says: "
            f"{'; '.join(map(str, differences))}. Words that a clip lacks are spoken at the start "
            "of every result. Unless Whisper misheard, correct it and save again with --force."
        )
    warn_if_demo(loading.model, voice)
    say(f"Saved {path}")


def list_voices(as_json: Json = False) -> None:
    """List the bundled and the saved voices."""
    from vevo2.voices import library

    rows = library.describe_all()
    if as_json:
        print(json.dumps(rows))
        return
    for row in rows:
        about = row.get("error") or f"{row['seconds']:>4} s  {row['transcript'] or '(timbre only)'}"
        print(f"{row['name']:<16} {'bundled' if row['bundled'] else 'saved':<8} {about}")


def remove(name: Name) -> None:
    """Remove a saved voice."""
    from vevo2.voices import library

    library.remove(name)
