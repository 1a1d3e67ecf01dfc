"""Puts a stage's weights on the device, from the cache or by converting them."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from vevo2 import _engine
from vevo2.arrays import Bytes
from vevo2.checkpoint.cache import CacheFile, UnusableCacheError
from vevo2.checkpoint.table import Entry
from vevo2.device import Device

MOST_THREADS = 4  # each holds a tensor in f32, and more would only wait for the disk
Result = TypeVar("Result")

log = logging.getLogger("vevo2")


def load_weights(
    device: Device, stage: str, files: list[Path], entries: list[Entry], storage: str, precise: bool
) -> _engine.Weights:
    """`files` is the safetensors file, then any other that the tensors depend on."""

    def allocate() -> _engine.Weights:
        specs = [
            _engine.WeightSpec(e.name, e.stored_as(storage), e.rows, e.columns, e.linear)
            for e in entries
        ]
        return _engine.Weights(device.handle, specs, precise)

    def in_threads(work: Callable[[Entry], Result]) -> Iterator[Result]:
        with ThreadPoolExecutor(min(device.threads, MOST_THREADS)) as pool:
            yield from pool.map(work, entries)

    cache = CacheFile(stage, files, entries, storage)
    with suppress(UnusableCacheError):
        cache.open()
        weights = allocate()
        deque(in_threads(lambda entry: weights.upload(entry.name, cache.read(entry))), maxlen=0)
        return weights

    from vevo2.checkpoint.conversion import Converter  # slow to import, and rarely needed

    converter = Converter(files[0], entries)
    weights = allocate()

    def convert_and_upload(entry: Entry) -> Bytes:
        stored = converter.convert(entry, storage)
        weights.upload(entry.name, stored)
        return stored

    tensors = in_threads(convert_and_upload)
    try:
        cache.write(tensors)
    except OSError as error:
        log.info("%s was not written, so the next load converts again: %s", cache.path, error)
    deque(tensors, maxlen=0)  # whatever a failed write left
    return weights
