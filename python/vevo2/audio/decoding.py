"""FFmpeg's decoders, and the checks for a cut-short file that FFmpeg plays without a word."""

import io
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import BinaryIO

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer

from vevo2.arrays import Floats
from vevo2.errors import AudioError, one_line

SLACK_SECONDS = 0.25  # for an encoder's delay and padding
UNKNOWN_RIFF_SIZE = 0x7FFF0000  # a program that writes to a pipe gives this or more
LARGEST_OGG_PAGE = 65_307
STRAY_MP3_PACKETS = 8


def _ends_early(file: BinaryIO) -> bool:
    """For the two containers whose length FFmpeg takes from the file's size."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    head = file.read(8)
    if head.startswith(b"RIFF"):
        promised = int.from_bytes(head[4:], "little")  # all but the first 8 bytes
        return size < promised < UNKNOWN_RIFF_SIZE
    if head.startswith(b"OggS"):
        file.seek(max(0, size - LARGEST_OGG_PAGE))
        tail = file.read()
        page = tail[tail.rfind(b"OggS\0") :]
        lacing = page[27 : 27 + page[26]] if len(page) > 26 else b""
        return len(page) < 27 + len(lacing) + sum(lacing)
    return False


def _stated_seconds(container: InputContainer, stream: AudioStream) -> float | None:
    """The sound's length, where the header states it and FFmpeg has not guessed it."""
    kind = container.format.name
    # An MP3 has a start time exactly when it has the header that counts its frames.
    if kind in ("aac", "ac3", "mpeg", "mpegts") or (kind == "mp3" and not stream.start_time):
        return None
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if clock := stream.metadata.get("DURATION"):  # Matroska
        return sum(float(part) * 60**i for i, part in enumerate(reversed(clock.split(":"))))
    return None


def _frames(container: InputContainer, stream: AudioStream) -> Iterator[av.AudioFrame]:
    # An MP3 has no container to keep tags out of its sound, and joined files have them midway.
    spare = STRAY_MP3_PACKETS if container.format.name == "mp3" else 0
    for packet in container.demux(stream):
        try:
            yield from stream.decode(packet)
        except av.InvalidDataError:
            if not spare:
                raise
            spare -= 1


def _form_of(frame: av.AudioFrame) -> tuple[str, str, int]:
    """What may change in the middle of a broadcast or of joined files."""
    return frame.format.name, frame.layout.name, frame.rate


def decode(
    file: BinaryIO, name: str, check_duration: Callable[[float, str], None]
) -> Iterator[tuple[Floats, int]]:
    """Mono blocks, each with its rate."""
    if not file.read(1):
        raise AudioError(f"{name} is empty")
    if _ends_early(file):
        raise AudioError(f"{name} is cut short")
    file.seek(0)
    try:
        # With no protocol allowed, a playlist cannot make FFmpeg open another file or a URL.
        container = av.open(
            _Nameless(file), "r", options={"protocol_whitelist": "none"}, metadata_errors="replace"
        )
    except (av.FFmpegError, OSError) as error:
        raise AudioError(f"{name} is not audio, or is damaged or cut short") from error
    with container:
        if not container.streams.audio:
            raise AudioError(f"{name} has no sound track")
        stream = container.streams.audio[0]
        stated = _stated_seconds(container, stream)
        check_duration(stated or (container.duration or 0) / av.time_base, name)
        reached = 0.0
        try:
            for _, frames in groupby(_frames(container, stream), key=_form_of):
                to_floats = av.AudioResampler("flt")
                for frame in frames:
                    reached = max(reached, frame.time or 0) + frame.samples / frame.rate
                    for floats in to_floats.resample(frame):
                        channels = floats.to_ndarray().reshape(floats.samples, -1)
                        yield channels.mean(axis=1, dtype=np.float32), frame.rate
        except av.FFmpegError as error:
            cause = one_line(error)
            raise AudioError(
                f"{name} is damaged or cut short at {reached:.1f} s: {cause}"
            ) from error
    if stated and reached < stated - SLACK_SECONDS:
        raise AudioError(f"{name} is cut short: it holds {reached:.1f} s of {stated:.1f} s")


class _Nameless:
    """Hides a file's name, so that FFmpeg goes by its content and not by its extension."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self.seek, self.tell = file.read, file.seek, file.tell
