"""What the commands print: notices, progress bars and reports."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.util import find_spec
from typing import TYPE_CHECKING

from vevo2.errors import InputError
from vevo2.options import ProgressCallback

if TYPE_CHECKING:
    from vevo2 import Report, Voice
    from vevo2.common.report import Heard

LABELS = {
    "load": "Loading",
    "features": "Listening",
    "whisper": "Listening",
    "transcribe": "Listening",
    "codes": "Listening",
    "windows": "Windows",
    "ar": "Generating codes",
    "flow": "Rendering",
    "vocoder": "Rendering",
    "parts": "Parts",
    "export": "Exporting",
    "checks": "Checks",
}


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
        elif stage == "windows" and total == 1:  # a part or a voice, which must not hide the parts
            return
        elif stage in ("parts", "windows", "checks"):
            label = LABELS[stage]
            bars.update(whole, description=label, completed=done, total=total, visible=total != 1)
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


def say_heard(heard: "Heard") -> None:
    say(f"Heard in {heard.name}, from {heard.start:.1f} to {heard.end:.1f} s: {heard.text}")
