"""A request's work in its thread: from fields to encoded sound."""

import io
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from threading import Event
from typing import BinaryIO, cast

from vevo2 import Audio, AudioStream, Model, Report
from vevo2.audio import writing
from vevo2.common.arrays import Floats
from vevo2.server import uploads
from vevo2.server.bodies import Fields
from vevo2.tasks.request import RECORDINGS, VOICES, Order

PROGRESS_SECONDS = 0.1


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int
    total: int | None


@dataclass(frozen=True)
class Sound:
    content: bytes
    report: Report
    is_whole: bool


News = Progress | Sound


class _Pipe(io.BytesIO):
    """The encoder must not go back to a header that has been sent."""

    def seekable(self) -> bool:
        return False

    def take(self) -> bytes:
        content = self.getvalue()
        self.seek(0)
        self.truncate()
        return content


class _Parts:
    """Holds a part back until another is known to follow, so that a lone one is a whole file."""

    def __init__(self, extension: str, tell: Callable[[News], object]) -> None:
        self._extension, self._tell = extension, tell
        self._held: list[Audio] = []
        self._pipe, self._encoding = _Pipe(), ExitStack()
        self._encode: Callable[[Floats], None] | None = None

    def release(self) -> None:
        if self._encode is None:
            pipe = cast(BinaryIO, self._pipe)
            self._encode = self._encoding.enter_context(writing.encoding(pipe, self._extension))
        while self._held:
            part = self._held.pop(0)
            self._encode(part.samples)
            self._tell(Sound(self._pipe.take(), part.report, is_whole=False))

    def send(self, stream: AudioStream) -> None:
        with self._encoding:
            for part in stream:
                self._held.append(part)
            if self._encode is None:
                held = AudioStream((part.samples for part in self._held), stream.report)
                self._tell(_whole(held, self._extension))
                return
            self.release()
        self._tell(Sound(self._pipe.take(), stream.report, is_whole=False))


def _whole(stream: AudioStream, extension: str) -> Sound:
    with io.BytesIO() as file:  # closed, since the encoder's cycles of references would keep it
        stream.write(file, extension)
        return Sound(file.getvalue(), stream.report, is_whole=True)


class Rendering:
    """Checks what it can when it is made, so that a bad request does not wait its turn."""

    def __init__(
        self, model: Model, task: str, fields: Fields, extension: str, in_parts: bool
    ) -> None:
        self._model, self._extension, self._in_parts = model, extension, in_parts
        self._order = Order.read(task, fields)
        self._voices = {f: uploads.voice_source(f, fields[f]) for f in VOICES if f in fields}
        self._uploads = {f: uploads.upload(f, fields[f]) for f in RECORDINGS if f in fields}

    def __call__(self, tell: Callable[[News], object], cancel: Event) -> None:
        parts = _Parts(self._extension, tell)
        last_told = 0.0

        def progress(stage: str, done: int, total: int | None) -> None:
            nonlocal last_told
            if stage == "parts" and self._in_parts and done != total:
                parts.release()
            if stage == "parts" or time.monotonic() - last_told > PROGRESS_SECONDS:
                last_told = time.monotonic()
                tell(Progress(stage, done, total))

        voices = {
            role: uploads.voice(role, source, self._order.transcript_of(role))
            for role, source in self._voices.items()
        }
        recording = next((uploads.recording(*upload) for upload in self._uploads.items()), None)
        stream = self._order.perform(self._model, voices, recording, progress, cancel)
        if self._in_parts:
            parts.send(stream)
        else:
            tell(_whole(stream, self._extension))
