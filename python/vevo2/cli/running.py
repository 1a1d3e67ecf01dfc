"""What every command that makes audio does around its task."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.util import find_spec
from typing import TYPE_CHECKING

from vevo2.cli.flags import RenderFlags
from vevo2.errors import InputError, OutputError, one_line
from vevo2.options import Controls, ProgressCallback

if TYPE_CHECKING:
    from vevo2 import Audio, AudioStream, Model, Report, Voice

LABELS = {
    "load": "Loading",
    "features": "Listening",
    "whisper": "Listening",
    "codes": "Listening",
    "ar": "Generating codes",
    "flow": "Rendering",
    "vocoder": "Rendering",
    "parts": "Parts",
    "export": "Exporting",
}
PITCH_RULES = {"key": " to keep the song's key", "voice": " to match the voice"}


def say(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def progress_bars() -> Iterator[ProgressCallback | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = "{task.description:<16}", progress.BarColumn(), progress.TaskProgressColumn()
    bars = progress.Progress(
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        refresh_per_second=4,
    )
    whole, current = bars.add_task(LABELS["parts"], visible=False), bars.add_task("")

    def show(stage: str, done: int, total: int | None) -> None:
        nonlocal current
        if stage == "download":  # which draws a bar of its own
            bars.stop()
        elif stage == "parts":
            bars.update(whole, completed=done, total=total, visible=total != 1)
        elif done:
            bars.update(current, completed=done)
        else:
            bars.remove_task(current)
            current = bars.add_task(LABELS[stage], total=total)
            bars.start()

    try:
        yield show
    finally:
        bars.stop()


def require_extra(extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise InputError(
            f'this needs the {extra} extra: in vevo2\'s folder, run pip install ".[{extra}]"'
        )


def warn_if_demo(model_name: str | None, voice: "Voice") -> None:
    from vevo2.voices import names

    if model_name == "mini" and voice.clip.name.casefold() not in names.bundled():
        say(
            "mini is a demo and cannot clone a voice: it will sound like ljspeech or john. "
            "Leave out --model mini to use the published weights."
        )


def report_fields(report: "Report", started: float) -> dict[str, object]:
    seconds = report.seconds | {"total": time.perf_counter() - started}
    return asdict(report) | {"seconds": {stage: round(s, 4) for stage, s in seconds.items()}}


class Run:
    """Checks the options and the output when it is made, so before any slow work."""

    def __init__(self, flags: RenderFlags, *inputs: str | None) -> None:
        self._started = time.perf_counter()
        self._flags = flags
        self._controls = flags.controls()
        self._to_pipe = flags.output == "-"
        from vevo2.audio.writing import check_format
        from vevo2.common.files import check_writable

        if not self._to_pipe:
            check_format(flags.output)
            check_writable(flags.output, filter(None, inputs))
        elif sys.stdout.isatty():
            raise OutputError("-o - writes audio: send it to a pipe or a file")

    def perform(
        self,
        task: Callable[["Model", Controls], "Audio | AudioStream"],
        voice: "Voice | None" = None,
        shifts_pitch: bool = False,
    ) -> None:
        from vevo2 import Audio

        flags = self._flags
        model = flags.loading.load()
        with progress_bars() as progress:
            result = task(model, self._controls | {"progress": progress})
            if isinstance(result, Audio):
                result = result.as_stream()
            if voice is not None:
                warn_if_demo(flags.loading.model, voice)
            if self._to_pipe:
                _write_to_pipe(result)
            else:
                result.save(flags.output)

        seconds, report = result.samples_made / result.sample_rate, result.report
        if flags.json:
            fields = {"output": flags.output, "audio_seconds": seconds}
            fields |= report_fields(report, self._started)
            print(json.dumps(fields), file=sys.stderr if self._to_pipe else sys.stdout)
            return
        shift = f", pitch shift {report.pitch_shift:+g}" if shifts_pitch else ""
        if report.pitch_rule:
            shift += PITCH_RULES[report.pitch_rule]
        if report.style_pitch_shift:
            shift += f" (style {report.style_pitch_shift:+g})"
        elapsed = time.perf_counter() - self._started
        timing = f"{seconds:.1f} s of audio in {elapsed:.1f} s"
        say(f"{flags.output}: {timing}, seed {report.seed}{shift}")


def _write_to_pipe(stream: "AudioStream") -> None:
    try:
        stream.write(sys.stdout.buffer)
    except BrokenPipeError:
        raise  # the reader has left, and typer exits quietly
    except OSError as error:
        raise OutputError(f"standard output cannot be written: {one_line(error)}") from error
