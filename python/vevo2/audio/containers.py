"""What FFmpeg passes over without a word: joined files, and bytes that their headers belie."""

import io
import re
import struct
import zlib
from dataclasses import dataclass
from typing import BinaryIO

from vevo2.errors import AudioError

SPARE_BYTES = 1024  # writers miscount by a header's size, and leave odd ends
UNKNOWN_SIZE = 0x7F000000  # a program that writes to a pipe gives this or more, or 0
SEARCH_BYTES = 1 << 20
TAGS = (b"ID3", b"id3 ", b"TAG", b"APETAGEX", b"LYRICSBEGIN", b"LIST")

# By FFmpeg's name for a format: how a file of it begins, in enough bytes to rule out chance.
_BEGINNINGS = {
    "wav": rb"R(?:IFF|F64)....WAVE",
    "w64": rb"riff\x2e\x91\xcf\x11",
    "avi": rb"RIFF....AVI ",
    "au": rb"\.snd\0\0\0[\x18-\x60]",
    "flv": rb"FLV\x01[\4\5]\0\0\0\x09",
    "aiff": rb"FORM....AIF[FC]",
    "caf": rb"caff\0\x01\0\0desc",
    "flac": rb"fLaC[\0\x80]\0\0\x22",
    "ogg": rb"OggS\0\x02\0{8}",
    "matroska": rb"\x1a\x45\xdf\xa3.{1,8}\x42\x86",
    "mov": rb"\0\0\0.ftyp",
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "mp3": rb"ID3[\2-\4]\0[\0\x10\x40\x80\xc0][\0-\7][\0-\x7f]{3}|APETAGEX",
}
_BITS_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class Span:
    """Some of a file's bytes, as a file. It has no name, so FFmpeg goes by its content."""

    def __init__(self, file: BinaryIO, start: int, end: int) -> None:
        self._file, self._start, self._position = file, start, 0
        self.size = end - start

    def between(self, start: int, end: int) -> "Span":
        return Span(self._file, self._start + start, self._start + end)

    def peek(self, at: int, count: int) -> bytes:
        self._file.seek(self._start + min(at, self.size))
        return self._file.read(max(0, min(count, self.size - at)))

    def read(self, count: int) -> bytes:
        content = self.peek(self._position, count)
        self._position += len(content)
        return content

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self.size)[whence]
        if position < 0:
            return -1
        self._position = position
        return position

    def tell(self) -> int:
        return self._position


def next_beginning(span: Span, kind: str, after: int) -> int:
    """Where another file of that kind was joined on, or else the end."""
    for at in range(after, span.size, SEARCH_BYTES) if kind in _BEGINNINGS else ():
        if found := re.search(_BEGINNINGS[kind], span.peek(at, SEARCH_BYTES + 16), re.DOTALL):
            return at + found.start()
    return span.size


def past_tags(span: Span, at: int) -> int:
    """An MP3's tags stand outside its frames, and a picture in one can pass for sound."""
    while (head := span.peek(at, 32)).startswith((b"ID3", b"APETAGEX", b"TAG")) and len(head) > 23:
        if head.startswith(b"ID3"):
            at += 10 + sum(byte << 7 * place for place, byte in enumerate(head[9:5:-1]))
        elif head.startswith(b"TAG"):
            at += 128
        else:  # a header, or only the footer
            at += 32 + (int.from_bytes(head[12:16], "little") if head[23] & 0x20 else 0)
    return at


def has_frame_count(span: Span, first_frame: int) -> bool:
    """Of an MP3. FFmpeg guesses the length in place of a count that leaves out much of the file."""
    before = span.between(0, first_frame).peek(max(0, first_frame - 1500), 1500)
    header = re.search(rb"(?:Xing|Info)\0\0\0[\3\7\x0b\x0f]....(....)", before, re.DOTALL)
    return header is not None and span.size - first_frame <= 1.06 * int.from_bytes(header[1])


def _is_flac_frame(content: bytes) -> bool:
    checksum = 0
    for byte in content:
        checksum ^= byte << 8
        for _ in range(8):
            checksum = checksum << 1 ^ (0x18005 if checksum & 0x8000 else 0)
    return checksum == 0  # it ends with its own CRC-16


def has_whole_flac_frames(span: Span, first: range, last: range) -> bool:
    """Whether these two packets are sound, and reach to the metadata and to the file's end."""
    at = past_tags(span, 0) + 4
    while block := span.peek(at, 4):
        at += 4 + int.from_bytes(block[1:])
        if block[0] & 0x80:  # marks the last
            break
    return (first.start, last.stop) == (at, span.size) and all(
        len(packet) < SEARCH_BYTES and _is_flac_frame(span.peek(packet.start, len(packet)))
        for packet in (first, last)
    )


def check_ogg_pages(span: Span, name: str) -> None:
    """FFmpeg skips a bad page, and at a file's start or end nothing shows that one is missing."""
    at, has_ended = 0, False
    while head := span.peek(at, 27 + 255):
        if not head.startswith(b"OggS") and (has_ended or head.startswith(TAGS)):
            return
        lacing = head[27 : 27 + head[26]] if len(head) > 26 else b""
        page = span.peek(at, size := 27 + len(lacing) + sum(lacing))
        if len(page) < size:
            raise AudioError(f"{name} is cut short")
        # Ogg's CRC is zlib's with the bits in the other order, and with neither inversion.
        summed = (page[:22] + bytes(4) + page[26:]).translate(_BITS_REVERSED)
        checksum = zlib.crc32(summed, 0xFFFFFFFF) ^ 0xFFFFFFFF
        if not head.startswith(b"OggS") or (
            checksum.to_bytes(4).translate(_BITS_REVERSED) != page[22:26]
        ):
            raise AudioError(f"{name} is damaged {at / span.size:.0%} of the way through")
        at, has_ended = at + size, bool(page[5] & 4)


@dataclass(frozen=True)
class _Chunks:
    first: int
    header: struct.Struct  # a name and a size
    alignment: int
    size_counts_header: bool = False

    def at(self, span: Span, at: int) -> tuple[bytes, int, int]:
        """The name, the stated size and the end."""
        name, size = self.header.unpack(span.peek(at, self.header.size).ljust(self.header.size))
        return name, size, at + size + (0 if self.size_counts_header else self.header.size)


_CHUNKED = {
    b"RIFF": _Chunks(12, struct.Struct("<4sI"), 2),
    b"FORM": _Chunks(12, struct.Struct(">4sI"), 2),
    b"caff": _Chunks(8, struct.Struct(">4sQ"), 1),
    b"riff": _Chunks(40, struct.Struct("<4s12xQ"), 8, size_counts_header=True),
}


def unstated_bytes(span: Span) -> int:
    """How much more sound a file of chunks holds than it states. Negative: how much less."""
    chunks = _CHUNKED.get(span.peek(0, 4))
    at = chunks.first if chunks else span.size
    while chunks and at < span.size:
        name, size, end = chunks.at(span, at)
        padded = end + -end % chunks.alignment
        if name in (b"data", b"SSND") or span.peek(at + 8, 4) == b"movi":  # the last is AVI's
            break
        if padded <= at or not name.strip(b"\0"):
            return 0
        at = padded
    else:
        return 0
    if not 0 < size < UNKNOWN_SIZE or abs(span.size - end) <= SPARE_BYTES:
        return 0
    for following in end, padded:  # some writers leave out the padding
        name, _, last = chunks.at(span, following)
        is_chunk = re.fullmatch(rb"[\w ]{4}", name) and last <= span.size
        if is_chunk or span.peek(following, 16).startswith(TAGS):
            return 0
    return span.size - end
