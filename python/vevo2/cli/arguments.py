"""Texts, recordings and voices, from what the command line gives."""

import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from vevo2.cli.console import say
from vevo2.errors import AudioError, InputError
from vevo2.tasks.table import Task
from vevo2.text.cleaning import check_text

if TYPE_CHECKING:
    from vevo2.audio.clip import Clip
    from vevo2.voices.voice import Voice


def read_text(text: str | None, file: str | None) -> str:
    from vevo2.text.text_file import read_text_file

    if text is not None and file is not None:
        raise InputError("give the text or --text-file, not both")
    if text is None or text == "-":
        if text is None and file is None and sys.stdin.isatty():
            raise InputError("there is no text: give it as an argument, or use --text-file")
        text = read_text_file(file or "-")
    elif os.path.isfile(text):  # noqa: PTH113 (Path's would raise on a long text)
        say(f"{text} is taken as the text itself. For that file's words, use --text-file {text}")
    check_text(text)
    return text


def read_voice(
    name: str | None, transcript: str | None, stretch: str | None = None
) -> "Voice | None":
    from vevo2.voices.voice import Voice

    if name is None and (transcript, stretch) != (None, None):
        raise InputError("a transcript or a stretch was given without its recording")
    return None if name is None else Voice(name, transcript, stretch=stretch)


def read_recording(file: str, may_be_silent: bool = False) -> "Clip":
    from vevo2.audio.reading import read_audio, read_file

    if file != "-":
        return read_audio(file, may_be_silent)
    if sys.stdin.isatty():
        raise AudioError("- reads a recording from standard input: send one there, or name a file")
    return read_file(sys.stdin.buffer, "standard input", None, may_be_silent)


def read_inputs(task: Task, given: Mapping[str, Any]) -> dict[str, Any]:
    inputs = {field.name: given[field.name] for field in task.inputs}
    recordings = [field.name for field in task.inputs_of("recording")]
    text, file = given.get("text"), given.get("text_file")
    is_required = any(field.name == "text" and field.required for field in task.inputs)
    if is_required or text is not None or file is not None:
        piped = next((name for name in recordings if given[name] == "-"), None)
        if piped and (text or file or "-") == "-":
            raise InputError(f"the {piped} takes standard input, so give the text in another way")
        inputs["text"] = read_text(text, file)
    for field in task.inputs_of("voice"):
        details = given[field.transcript.name], given[field.stretch.name]
        inputs[field.name] = read_voice(given[field.name], *details)
    return inputs | {name: read_recording(given[name]) for name in recordings}
