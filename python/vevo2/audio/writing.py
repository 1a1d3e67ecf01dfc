"""Encoding results."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from vevo2.audio.form import MODEL_FORM, Bits, Form
from vevo2.audio.reading import LONGEST_SECONDS
from vevo2.common.arrays import Floats
from vevo2.common.files import PathLike, writing_to
from vevo2.common.signals import signals_deferred
from vevo2.errors import OutputError

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream, Packet

# By extension: FFmpeg's container, its encoder, and the bit rate of a lossy one's channel.
FORMATS = {
    ".wav": ("wav", "pcm_s16le", None),
    ".flac": ("flac", "flac", None),
    ".mp3": ("mp3", "libmp3lame", 128_000),
    ".opus": ("opus", "libopus", 96_000),
    ".aac": ("adts", "aac", 96_000),
    ".pcm": ("s16le", "pcm_s16le", None),
}
WAV_ENCODERS = {16: "pcm_s16le", 24: "pcm_s24le", 32: "pcm_f32le"}
MOST_BITS: dict[str, Bits] = {".wav": 32, ".flac": 24, ".pcm": 16}
MOST_BITS_A_SAMPLE = 6  # of a lossy encoder
MOST_NAMED_CHANNELS = 8


def check_format(path: PathLike) -> None:
    if Path(path).suffix.lower() not in FORMATS:
        raise OutputError(f"{path} must end in one of {', '.join(FORMATS)}")


def save(chunks: Iterable[Floats], path: PathLike, form: Form = MODEL_FORM) -> None:
    check_format(path)
    with writing_to(path) as file:
        write(chunks, file, Path(path).suffix, form)


class _Sink:
    """Keeps a write's error for us to raise: PyAV would print a traceback for each one."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._error: OSError | None = None
        self._pending: list[bytes] = []  # for a pipe, which may block while signals are deferred
        self.write: Callable[[bytes], object] = self._pending.append
        if file.seekable():
            self.tell = file.tell
            self.seek = partial(self._attempt, file.seek)
            self.write = partial(self._attempt, file.write)

    def _attempt(self, call: Callable[..., int], *arguments: object) -> int | None:
        try:
            return call(*arguments)
        except OSError as error:
            self._error = self._error or error
            return None

    def flush(self) -> None:
        if self._error:
            raise self._error
        while self._pending:
            self._file.write(self._pending.pop(0))
        self._file.flush()


def write(
    chunks: Iterable[Floats], file: BinaryIO, extension: str, form: Form = MODEL_FORM
) -> None:
    check_format(f"output{extension}")
    chunks = iter(chunks)
    first = next(chunks)  # a request that fails before its first sound writes no header
    with encoding(file, extension, form) as encode:
        for chunk in chain([first], chunks):
            encode(chunk)


def _packets(stream: "AudioStream", frame: "AudioFrame | None") -> "list[Packet[AudioStream]]":
    """FFmpeg splits an MP3's delay over two packets, but its muxer reads only the first's."""
    packets, delay = stream.encode(frame), stream.cctx.initial_padding
    if stream.cctx.name == "libmp3lame" and packets and packets[0].pts == -delay:
        skip = packets[0].get_sidedata("skip_samples")
        skip.update(delay.to_bytes(4, "little") + bytes(skip)[4:])
        packets[0].set_sidedata(skip)
    return packets


def _layout(channels: int) -> str:
    return f"{channels}c" if channels <= MOST_NAMED_CHANNELS else f"{channels} channels"


def _stored_form(form: Form, extension: str) -> Form:
    """The nearest that the format can hold."""
    import av

    _, encoder, bit_rate = FORMATS[extension]
    if form.channels > MOST_NAMED_CHANNELS and extension not in (".wav", ".pcm"):
        raise OutputError(f"{extension} cannot hold {form.channels} channels: use .wav")
    if bit_rate:
        rates = av.Codec(encoder, "w").audio_rates or [form.rate]
        rate = min((each for each in rates if each >= form.rate), default=max(rates))
        return Form(rate, min(form.channels, 2))
    return replace(form, bits=min(form.bits, MOST_BITS[extension]))


def _frame_samples(samples: Floats, bits: Bits) -> tuple[NDArray[Any], str]:
    """Interleaved, with FFmpeg's name for their type."""
    row = np.ascontiguousarray(samples).reshape(1, -1)
    if bits == 32:
        return row.astype(np.float32), "flt"
    full_scale = 2 ** (bits - 1)
    whole = np.rint(row * full_scale).clip(-full_scale, full_scale - 1)
    return (whole.astype(np.int16), "s16") if bits == 16 else (whole.astype(np.int32) << 8, "s32")


@contextmanager
def encoding(
    file: BinaryIO, extension: str, form: Form = MODEL_FORM
) -> Iterator[Callable[[Floats], None]]:
    """Yields what to call with each chunk. The file is flushed after each."""
    import av  # slow to import

    container, encoder, bit_rate = FORMATS[extension.lower()]
    stored = _stored_form(form, extension.lower())
    # "bitexact" leaves out FFmpeg's version and Ogg's random serial: one seed gives one file.
    options = {"fflags": "+bitexact", "flush_packets": "1"}
    if container == "wav":
        encoder = WAV_ENCODERS[stored.bits]
        if stored.bytes_per_second * LONGEST_SECONDS > 2**32:
            options["rf64"] = "auto"
    sink = _Sink(file)
    with av.open(sink, "w", container, container_options=options) as output:
        stream = output.add_stream(encoder, stored.rate, layout=_layout(stored.channels))
        assert isinstance(stream, av.AudioStream)
        if bit_rate:
            stream.cctx.bit_rate = min(bit_rate, MOST_BITS_A_SAMPLE * stored.rate) * stored.channels
        elif stored.bits == 24:
            stream.cctx.format = "s32"
        written = 0

        def encode(chunk: Floats) -> None:
            nonlocal written
            for start in range(0, len(chunk), 10 * form.rate):
                pcm, kind = _frame_samples(chunk[start : start + 10 * form.rate], stored.bits)
                frame = av.AudioFrame.from_ndarray(pcm, kind, _layout(form.channels))
                frame.sample_rate, frame.pts = form.rate, written
                with signals_deferred():
                    output.mux(_packets(stream, frame))  # which converts it to the stream's form
                written += frame.samples
                sink.flush()

        yield encode
        with signals_deferred():
            output.mux(_packets(stream, None))
            output.close()
    sink.flush()
