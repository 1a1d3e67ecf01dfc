"""Converted weights, kept as one GGUF file for each stage, source and storage type."""

import glob
from collections.abc import Iterable
from pathlib import Path

import xxhash

from vevo2.arrays import Bytes
from vevo2.checkpoint.table import Entry
from vevo2.checkpoint.tensor_file import Slot, TensorFile, write_tensors
from vevo2.errors import CheckpointError
from vevo2.files import PARTIAL_SUFFIX, cache_folder, replacing

# Raise it when an entry's name, shape, floor or `arrange` changes. Exported files share it, and
# those of every earlier version must go on opening.
FORMAT_VERSION = 1
VERSION_KEY = "vevo2.format_version"


def slot_of(entry: Entry, storage: str, prefix: str = "") -> Slot:
    return Slot(prefix + entry.name, entry.stored_as(storage), entry.rows, entry.columns)


class CacheFile:
    def __init__(self, stage: str, files: list[Path], entries: list[Entry], storage: str) -> None:
        self._slots = [slot_of(entry, storage) for entry in entries]
        # The name leaves out what changes, so that a newer file replaces a stale one.
        origin = xxhash.xxh3_64_hexdigest(bytes(files[0].resolve()))
        self.path = cache_folder() / f"{stage}-{storage}-{origin}.gguf"
        states = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, files)]
        layout = [(e.name, e.rows, e.columns, e.sources, e.stored_as(storage)) for e in entries]
        self._key = xxhash.xxh3_128_hexdigest(repr((FORMAT_VERSION, states, layout)).encode())

    def open(self) -> TensorFile:
        file = TensorFile(self.path)
        if file.metadata.get("vevo2.cache_key") != self._key:
            raise CheckpointError(f"{self.path} is stale")
        return file

    def write(self, tensors: Iterable[Bytes]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        for abandoned in self.path.parent.glob(f".{glob.escape(self.path.name)}.*{PARTIAL_SUFFIX}"):
            abandoned.unlink()
        with replacing(self.path) as partial:
            metadata: dict[str, str | int] = {
                VERSION_KEY: FORMAT_VERSION,
                "vevo2.cache_key": self._key,
            }
            write_tensors(partial, metadata, self._slots, tensors)
