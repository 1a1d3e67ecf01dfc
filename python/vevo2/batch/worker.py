"""The job function. It is given all that it needs, so it can run on another machine."""

import io
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from vevo2 import Model, Report, Vevo2Error, Voice
from vevo2.audio.reading import read_file
from vevo2.common.lazy import lazy
from vevo2.tasks.request import ORDERS_AT_ONCE, Order


class WorkerStartError(Vevo2Error):
    """A machine cannot run a worker."""


@dataclass(frozen=True)
class Parcel:
    order: Order
    voices: dict[str, Voice]
    recording: tuple[bytes, str] | None  # a file's content and its name
    extension: str


@dataclass(frozen=True)
class Result:
    content: bytes
    audio_seconds: float
    report: Report


class Performer(Protocol):
    """Takes `at_once` calls at a time, each from a thread of its own."""

    at_once: int

    def encode(self, voice: Voice) -> Voice: ...
    def perform(self, parcel: Parcel) -> Result: ...
    def cancel(self) -> None: ...


class Worker:
    at_once = ORDERS_AT_ONCE

    def __init__(self, load: Callable[[], Model]) -> None:
        self._load = load
        self._cancel = threading.Event()

    @lazy
    def _model(self) -> Model:
        return self._load()

    def open(self) -> None:
        _ = self._model

    def encode(self, voice: Voice) -> Voice:
        self._model.encode_voice(voice, cancel=self._cancel)
        return voice

    def perform(self, parcel: Parcel) -> Result:
        recording = None
        if parcel.recording:
            content, name = parcel.recording
            recording = read_file(io.BytesIO(content), name)
        stream = parcel.order.perform(self._model, parcel.voices, recording, cancel=self._cancel)
        content = stream.encoded(parcel.extension)
        return Result(content, stream.samples_made / stream.sample_rate, stream.report)

    def cancel(self) -> None:
        self._cancel.set()
