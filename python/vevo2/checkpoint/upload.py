"""Puts a stage's weights on the device."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from vevo2 import _engine
from vevo2.checkpoint.cache import CacheFile
from vevo2.checkpoint.tensor_table import Entry
from vevo2.common.arrays import Bytes
from vevo2.common.threads import in_threads
from vevo2.errors import OutOfMemoryError
from vevo2.runtime.device import Device
from vevo2.runtime.storage import STORAGE_TYPES

Item = TypeVar("Item")
Result = TypeVar("Result")
Read = Callable[[Entry], Bytes]

log = logging.getLogger("vevo2")


def converter(path: Path, entries: list[Entry], storage: str) -> Read:
    from vevo2.checkpoint.converter import Converter  # slow to import, and rarely needed

    opened = Converter(path, entries)
    return lambda entry: opened.convert(entry, storage)


@dataclass
class Upload:
    device: Device
    stage: str
    entries: list[Entry]
    storage: str
    precise: bool
    check: Callable[[], None]

    def _megabytes(self, storage: str) -> int:
        return -(-sum(entry.stored_bytes(storage) for entry in self.entries) // 10**6)

    def _allocate(self, image: Bytes | None = None) -> _engine.Weights:
        specs = [
            _engine.WeightSpec(e.name, e.stored_as(self.storage), e.rows, e.columns, e.linear)
            for e in self.entries
        ]
        try:
            return _engine.Weights(self.device.handle, specs, self.precise, image)
        except OutOfMemoryError as error:
            now, sizes = self._megabytes(self.storage), map(self._megabytes, STORAGE_TYPES)
            ways = [
                f"storage {n} ({mb} MB)"
                for n, mb in zip(STORAGE_TYPES, sizes, strict=True)
                if mb < now
            ]
            ways += ["the device cpu"] * (self.device.name != "cpu")
            advice = f": try {' or '.join(ways)}" if ways else ""
            raise OutOfMemoryError(
                f"{error}, loading {self.stage} at {self.storage} on {self.device.name}{advice}"
            ) from None

    def _each(self, work: Callable[[Item], Result], items: list[Item]) -> Iterator[Result]:
        return in_threads(work, items, self.device.threads, self.check)

    def stored(self, read: Read) -> _engine.Weights:
        weights = self._allocate()
        deque(
            self._each(lambda entry: weights.upload(entry.name, read(entry)), self.entries),
            maxlen=0,
        )
        return weights

    def converted(self, files: list[Path]) -> _engine.Weights:
        """`files` is the safetensors file, then any other that the tensors depend on."""
        cache = CacheFile(self.stage, files, self.entries, self.storage, self.device, self.precise)
        if (image := cache.read(self._each)) is not None:
            return self._allocate(image)
        weights = self.stored(converter(files[0], self.entries, self.storage))
        try:
            cache.write(weights, self.check)
        except OSError as error:
            log.info("%s was not written, so the next load converts again: %s", cache.path, error)
        return weights
