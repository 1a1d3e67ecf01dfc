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
from vevo2.tasks.request import TaskRequest
from vevo2.tasks.table import TASKS

PROGRESS_SECONDS = 0.1
MOST_HELD = 8  # chunks: an edit's come with no word of progress between them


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


Update = Progress | Sound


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

    def __init__(self, extension: str, emit: Callable[[Update], object]) -> None:
        self._extension, self._emit = extension, emit
        self._held: list[Audio] = []
        self._pipe, self._encoding = _Pipe(), ExitStack()
        self._encode: Callable[[Floats], None] | None = None

    def release(self) -> None:
        if not self._held:
            return
        if self._encode is None:
            pipe = cast(BinaryIO, self._pipe)
            encoding = writing.encoding(pipe, self._extension, self._held[0].form)
            self._encode = self._encoding.enter_context(encoding)
        while self._held:
            part = self._held.pop(0)
            self._encode(part.samples)
            self._emit(Sound(self._pipe.take(), part.report, is_whole=False))

    def send(self, stream: AudioStream) -> None:
        with self._encoding:
            for part in stream:
                self._held.append(part)
                if len(self._held) > MOST_HELD:
                    self.release()
            if self._encode is None:
                held = AudioStream((x.samples for x in self._held), stream.report, stream.form)
                self._emit(_whole(held, self._extension))
                return
            self.release()
        self._emit(Sound(self._pipe.take(), stream.report, is_whole=False))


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
        self._request = TaskRequest.read(task, fields)
        voices = (each for each in TASKS[task].inputs_of("voice") if each.name in fields)
        self._voices = {each: uploads.voice_source(each.name, fields[each.name]) for each in voices}
        recordings = TASKS[task].inputs_of("recording")
        self._uploads = {each: uploads.upload(each.name, fields[each.name]) for each in recordings}

    def __call__(self, emit: Callable[[Update], object], cancel: Event) -> None:
        parts = _Parts(self._extension, emit)
        last_sent = 0.0

        def progress(stage: str, done: int, total: int | None) -> None:
            nonlocal last_sent
            if stage == "parts" and self._in_parts and done != total:
                parts.release()
            if stage == "parts" or time.monotonic() - last_sent > PROGRESS_SECONDS:
                last_sent = time.monotonic()
                emit(Progress(stage, done, total))

        request = self._request
        inputs: dict[str, object] = dict(request.texts)
        for field, source in self._voices.items():
            inputs[field.name] = uploads.voice(field.name, source, *request.details_of(field))
        for field, file in self._uploads.items():
            read = uploads.original if field.is_kept else uploads.recording
            inputs[field.name] = read(field.name, file)
        hooks = {"progress": progress, "cancel": cancel}
        stream = self._model.run(request.task, inputs, request.controls | hooks)
        if self._in_parts:
            parts.send(stream)
        else:
            emit(_whole(stream, self._extension))
