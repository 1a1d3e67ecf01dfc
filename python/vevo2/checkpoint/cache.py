"""Converted weights in the layout that a device computes with: one file for each stage and type.

A file is the engine's image of the stage, and then a checksum of that and of all that it was made
from. It is mapped and used where it lies, so processes share one copy.
"""

import mmap
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import xxhash

from vevo2 import _engine
from vevo2.checkpoint.tensor_table import TABLE_VERSION, Entry
from vevo2.common.arrays import Bytes
from vevo2.common.files import cache_folder, replacing
from vevo2.runtime.device import Device
from vevo2.runtime.storage import STORAGE_TYPES

CHUNK = 8 << 20  # bytes that are hashed or written at once: whole huge pages
CHECKSUM_BYTES = 16
ParallelMap = Callable[[Callable[[Bytes], bytes], list[Bytes]], Iterable[bytes]]


def _digest(chunk: Bytes) -> bytes:
    return xxhash.xxh3_128_digest(chunk.data)


def _layout_of(device: Device, precise: bool) -> bytes:
    """Tells apart any two kernel sets, or releases, that round or arrange weights differently."""
    values = (np.arange(32 * 256, dtype=np.float32) ** 2 % 251).reshape(32, 256) - 125
    specs = [_engine.WeightSpec(name, name, *values.shape, True) for name in STORAGE_TYPES]
    sample = _engine.Weights(device.handle, specs, precise)
    for name in STORAGE_TYPES:
        sample.upload(name, _engine.convert(values, name))
    return _digest(sample.read_image(0, sample.bytes))


class CacheFile:
    def __init__(
        self,
        stage: str,
        files: list[Path],
        entries: list[Entry],
        storage: str,
        device: Device,
        precise: bool,
    ) -> None:
        # The name leaves out what changes, so that a newer file replaces a stale one.
        origin = xxhash.xxh3_64_hexdigest(bytes(files[0].resolve()))
        self.path = cache_folder() / f"{stage}-{storage}-{device.kernels}-{origin}.weights"
        states = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, files)]
        table = [
            (e.name, e.rows, e.columns, e.sources, e.linear, e.stored_as(storage)) for e in entries
        ]
        self._key = repr((TABLE_VERSION, states, table, _layout_of(device, precise))).encode()

    def _checksum(self, digests: Iterable[bytes]) -> bytes:
        return xxhash.xxh3_128_digest(b"".join([self._key, *digests]))

    def read(self, in_threads: ParallelMap) -> Bytes | None:
        """The image, or None if the file is missing, stale or damaged."""
        try:
            with self.path.open("rb") as file:
                mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError):  # the second is for an empty file
            return None
        with suppress(AttributeError, OSError):  # only some builds of Linux have them
            mapping.madvise(mmap.MADV_HUGEPAGE)
        image = np.frombuffer(mapping, np.uint8)[:-CHECKSUM_BYTES]
        digests = in_threads(_digest, [image[i : i + CHUNK] for i in range(0, len(image), CHUNK)])
        return image if self._checksum(digests) == mapping[-CHECKSUM_BYTES:] else None

    def write(self, weights: _engine.Weights, check: Callable[[], None]) -> None:
        """Replaces the file and never changes it, since other processes may be using it."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.path) as partial, partial.open("wb") as file:
            digests = []
            for offset in range(0, weights.bytes, CHUNK):
                check()
                chunk = weights.read_image(offset, CHUNK)
                file.write(chunk.data)
                digests.append(_digest(chunk))
            file.write(self._checksum(digests))
