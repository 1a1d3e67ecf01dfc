"""Encoding results."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from vevo2.audio.units import SAMPLE_RATE
from vevo2.common.arrays import Floats
from vevo2.common.files import PathLike, writing_to
from vevo2.errors import OutputError

if TYPE_CHECKING:
    from av import AudioFrame, AudioStream, Packet

# By extension: FFmpeg's container, its encoder, and the bit rate of a lossy one.
FORMATS = {
    ".wav": ("wav", "pcm_s16le", None),
    ".flac": ("flac", "flac", None),
    ".mp3": ("mp3", "libmp3lame", 128_000),
    ".opus": ("opus", "libopus", 96_000),
    ".aac": ("adts", "aac", 96_000),
    ".pcm": ("s16le", "pcm_s16le", None),
}


def check_format(path: PathLike) -> None:
    if Path(path).suffix.lower() not in FORMATS:
        raise OutputError(f"{path} must end in one of {', '.join(FORMATS)}")


def save(chunks: Iterable[Floats], path: PathLike) -> None:
    check_format(path)
    with writing_to(path) as file:
        write(chunks, file, Path(path).suffix)


class _Sink:
    """Keeps a write's error for us to raise: PyAV would print a traceback for each one."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._error: OSError | None = None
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
        self._file.flush()


def write(chunks: Iterable[Floats], file: BinaryIO, extension: str) -> None:
    check_format(f"output{extension}")
    chunks = iter(chunks)
    first = next(chunks)  # a request that fails before its first sound writes no header
    with encoding(file, extension) as encode:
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


@contextmanager
def encoding(file: BinaryIO, extension: str) -> Iterator[Callable[[Floats], None]]:
    """Yields what to call with each chunk. The file is flushed after each."""
    import av  # slow to import

    container, encoder, bit_rate = FORMATS[extension.lower()]
    # "bitexact" leaves out FFmpeg's version and Ogg's random serial: one seed gives one file.
    options = {"fflags": "+bitexact", "flush_packets": "1"}
    sink = _Sink(file)
    with av.open(sink, "w", container, container_options=options) as output:
        stream = output.add_stream(encoder, SAMPLE_RATE, layout="mono")
        assert isinstance(stream, av.AudioStream)
        if bit_rate:
            stream.cctx.bit_rate = bit_rate
        written = 0

        def encode(chunk: Floats) -> None:
            nonlocal written
            for start in range(0, len(chunk), 10 * SAMPLE_RATE):
                pcm = np.rint(chunk[start : start + 10 * SAMPLE_RATE] * 32768).clip(-32768, 32767)
                frame = av.AudioFrame.from_ndarray(pcm.astype(np.int16)[None], "s16", "mono")
                frame.sample_rate, frame.pts = SAMPLE_RATE, written
                output.mux(_packets(stream, frame))
                written += len(pcm)
            sink.flush()

        yield encode
        output.mux(_packets(stream, None))
    sink.flush()
