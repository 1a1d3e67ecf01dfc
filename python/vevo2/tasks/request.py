"""A task asked for by name and fields, as a request or a manifest's row gives it."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from threading import Event
from typing import TYPE_CHECKING, Any

from vevo2.errors import InputError
from vevo2.options import (
    Controls,
    FlowOptions,
    GenerationOptions,
    PitchShift,
    ProgressCallback,
    check_pitch_shift,
    check_range,
)
from vevo2.text.cleaning import check_text

if TYPE_CHECKING:
    from vevo2 import AudioStream, Model, Voice
    from vevo2.audio.clip import Clip

TEXTS = ("text", "source_text", "voice_text", "style_text")
VOICES = ("voice", "style")
RECORDINGS = ("source", "melody")
_WHOLE_NUMBERS = ("seed", "top_k", "min_new_tokens", "max_new_tokens", "steps")
_PYTHON_ONLY = ("sampler", "whole_vocabulary")
_SAMPLING = tuple(name for name in vars(GenerationOptions()) if name not in _PYTHON_ONLY)
_FLOW = tuple(vars(FlowOptions()))
FIELDS = (*TEXTS, *VOICES, *RECORDINGS, "pitch_shift", "duration", *_SAMPLING, *_FLOW)
ORDERS_AT_ONCE = 8  # on one model: what its AR decodes together


@dataclass(frozen=True)
class Task:
    needs: tuple[str, ...]
    may_have: tuple[str, ...]

    def takes(self, field: str) -> bool:
        return field in (*self.needs, *self.may_have, *_SAMPLING, *_FLOW)


TASKS = {
    "synthesize": Task(("text",), ("voice", "voice_text", "style", "style_text")),
    "convert": Task(("source",), ("voice", "voice_text", "text", "pitch_shift", "duration")),
    "edit": Task(("source", "text", "source_text"), ("duration",)),
    "restyle": Task(("source", "style", "text"), ("style_text", "pitch_shift", "duration")),
    "sing": Task(("melody", "text"), ("voice", "voice_text", "pitch_shift", "duration")),
}


class FieldError(InputError):
    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


@contextmanager
def blaming(field: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise FieldError(field, str(error)) from error


def _number(field: str, value: object) -> object:
    """What is not plainly a number stays as it is, for the range's check to refuse."""
    if not isinstance(value, str):
        return value
    typed = value.strip().replace("−", "-")
    whole = field in _WHOLE_NUMBERS
    if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}[,{'.' if whole else ''}]\d{{3}}", typed):
        raise InputError(f"{field} is {typed}, which reads two ways: leave out any thousands mark")
    if found := re.fullmatch(r"([+-]?\d{1,30})([.,]0*)?", typed):
        return int(found[1])
    # Not for whole numbers: a spreadsheet's 1.2E+15 has lost digits.
    if not whole and re.fullmatch(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?", typed):
        return float(typed.replace(",", "."))
    return value


def _word(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _check_names(task: str, given: Collection[str]) -> None:
    if task not in TASKS:
        raise FieldError("task", f"there is no task {task!r}; the tasks are {', '.join(TASKS)}")
    for field in given:
        if not TASKS[task].takes(field):
            raise FieldError(field, f"{task} takes no {field!r}")
    for field in TASKS[task].needs:
        if field not in given:
            raise FieldError(field, f"{task} needs {field}")
    for field, needed in ("voice_text", "voice"), ("style_text", "style"), ("duration", "text"):
        if field in given and needed not in given:
            raise FieldError(field, f"{field} needs {needed}")


@dataclass(frozen=True)
class Order:
    """All but the voices and the recording, which each caller finds in its own way."""

    task: str
    text: str | None = None
    source_text: str | None = None
    voice_text: str | None = None
    style_text: str | None = None
    pitch_shift: PitchShift = "auto"
    duration: float | None = None
    options: GenerationOptions = GenerationOptions()  # noqa: RUF009
    flow: FlowOptions = FlowOptions()  # noqa: RUF009

    @classmethod
    def read(cls, task: str, fields: Mapping[str, object]) -> "Order":
        """Numbers may come as text."""
        _check_names(task, fields)
        order = cls(task)
        for field, value in fields.items():
            if field not in VOICES + RECORDINGS:
                with blaming(field):
                    order = order._with(field, value)
        return order

    def _with(self, field: str, value: Any) -> "Order":
        if field in TEXTS:
            check_text(value, f"the {field}")
            return replace(self, **{field: value})
        value = _number(field, _word(value))
        if field in _SAMPLING:
            return replace(self, options=replace(self.options, **{field: value}))
        if field in _FLOW:
            return replace(self, flow=replace(self.flow, **{field: value}))
        if field == "pitch_shift":
            check_pitch_shift(value)
        else:
            check_range(field, value, 0.01, 100_000)  # the model holds it to the melody's length
        return replace(self, **{field: value})

    def values(self) -> dict[str, object]:
        """By field, as read() takes them."""
        every = vars(self) | vars(self.options) | vars(self.flow)
        return {field: value for field, value in every.items() if field in FIELDS}

    def transcript_of(self, role: str) -> str | None:
        return self.voice_text if role == "voice" else self.style_text

    def perform(
        self,
        model: "Model",
        voices: Mapping[str, "Voice"],
        recording: "Clip | None",
        progress: ProgressCallback | None = None,
        cancel: Event | None = None,
    ) -> "AudioStream":
        controls = Controls(options=self.options, progress=progress, cancel=cancel)
        controls.update(vars(self.flow))  # type: ignore[typeddict-item]
        voice, text, duration = voices.get("voice"), self.text or "", self.duration
        if self.task == "synthesize":
            return model.synthesize_stream(text, voice, style=voices.get("style"), **controls)
        assert recording is not None
        shift = self.pitch_shift
        if self.task == "convert":
            return model.convert_stream(
                recording, voice, text=self.text, pitch_shift=shift, duration=duration, **controls
            )
        if self.task == "edit":
            said = self.source_text or ""
            audio = model.edit(recording, text, source_text=said, duration=duration, **controls)
        elif self.task == "restyle":
            style = voices["style"]
            audio = model.restyle(
                recording, style, text=text, pitch_shift=shift, duration=duration, **controls
            )
        else:
            audio = model.sing(
                text, recording, voice, pitch_shift=shift, duration=duration, **controls
            )
        return audio.as_stream()
