"""Sound on its way out of the model."""

import base64
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from vevo2.audio import writing
from vevo2.audio.form import MODEL_FORM, Form
from vevo2.audio.level import levelled
from vevo2.audio.reading import read_audio
from vevo2.audio.units import SAMPLE_RATE
from vevo2.common.arrays import Floats
from vevo2.common.files import PathLike
from vevo2.common.report import Report
from vevo2.errors import OutputError


@dataclass(frozen=True, eq=False, init=False)
class Audio:
    """Float samples, and the report of the request that made them.

    They are mono at 24 kHz, but an edit's have its source's form: in stereo, samples by channels.
    """

    samples: Floats
    report: Report
    at_output_level: bool = field(repr=False)  # False: as the vocoder gave them
    form: Form = field(repr=False)
    sample_rate: int = field(default=SAMPLE_RATE, repr=False)

    def __init__(
        self,
        samples: ArrayLike,
        report: Report | int | None = None,
        at_output_level: bool = True,
        *,
        sample_rate: int = SAMPLE_RATE,
        form: Form = MODEL_FORM,
    ) -> None:
        """A caller's own samples come with their rate, and are read as any recording is."""
        if not isinstance(report, Report):
            samples = read_audio((samples, sample_rate if report is None else report)).samples
            report, form = Report(0), MODEL_FORM
        vars(self).update(form=form, sample_rate=form.rate)
        vars(self).update(samples=samples, report=report, at_output_level=at_output_level)

    @property
    def seconds(self) -> float:
        return len(self.samples) / self.sample_rate

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.samples, dtype, copy=copy)

    def _repr_html_(self) -> str:
        """A player, in a notebook."""
        content = base64.b64encode(self.as_stream().encoded()).decode()
        return f'<audio controls src="data:audio/wav;base64,{content}"></audio>'

    def as_stream(self) -> "AudioStream":
        """One chunk, at the output level."""
        samples = self.samples if self.at_output_level else levelled(self.samples)
        return AudioStream(iter([samples]), self.report, self.form)

    def save(self, path: PathLike) -> None:
        """Writes WAV, FLAC, MP3, Opus, AAC or raw PCM by the extension."""
        self.as_stream().save(path)


class AudioStream(Iterator[Audio]):
    """A result in chunks, each made when it is asked for. It can be gone through once."""

    sample_rate = SAMPLE_RATE

    def __init__(self, chunks: Iterator[Floats], report: Report, form: Form = MODEL_FORM) -> None:
        self._chunks = chunks
        self.form, self.sample_rate = form, form.rate
        self.report = report  # complete when the stream has ended
        self.samples_made = 0

    def __next__(self) -> Audio:
        chunk = next(self._chunks)
        self.samples_made += len(chunk)
        return Audio(chunk, self.report, form=self.form)

    def _whole(self) -> Iterator[Floats]:
        if self.samples_made:
            raise OutputError("the stream has already been read from")
        return (chunk.samples for chunk in self)

    def join(self) -> Audio:
        gathered = bytearray()  # grows in place, where joining a list would hold everything twice
        for samples in self._whole():
            gathered += np.ascontiguousarray(samples).data
        shape = (-1, self.form.channels) if self.form.channels > 1 else (-1,)
        whole = np.frombuffer(gathered, np.float32).reshape(shape)
        return Audio(whole, self.report, form=self.form)

    def save(self, path: PathLike) -> None:
        """As Audio.save, without ever holding the whole result."""
        writing.save(self._whole(), path, self.form)

    def write(self, file: BinaryIO, extension: str = ".wav") -> None:
        """Writes each chunk as it is made, to a pipe or any open file."""
        writing.write(self._whole(), file, extension, self.form)

    def encoded(self, extension: str = ".wav") -> bytes:
        """What save() would put in a file."""
        file = io.BytesIO()
        self.write(file, extension)
        return file.getvalue()
