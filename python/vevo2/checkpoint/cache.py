"""Converted weights, kept as one GGUF file for each stage, source and storage type."""

import glob
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
import xxhash

from vevo2 import _engine
from vevo2.arrays import Bytes
from vevo2.checkpoint.table import Entry
from vevo2.files import PARTIAL_SUFFIX, cache_folder, replacing

FORMAT_VERSION = 1  # raise it when an entry's `arrange` changes
CHECKSUMS = "checksums"  # the last tensor: they are known only when all others are written


class UnusableCacheError(Exception):
    """The file is missing, stale or damaged."""


@dataclass(frozen=True)
class _Place:
    offset: int
    size: int
    checksum: int


class CacheFile:
    def __init__(self, stage: str, files: list[Path], entries: list[Entry], storage: str) -> None:
        self._entries = entries
        self._storage = storage
        # The name leaves out what changes, so that a newer file replaces a stale one.
        origin = xxhash.xxh3_64_hexdigest(bytes(files[0].resolve()))
        self.path = cache_folder() / f"{stage}-{storage}-{origin}.gguf"
        states = [(s.st_size, s.st_mtime_ns, s.st_ctime_ns) for s in map(Path.stat, files)]
        layout = [(e.name, e.rows, e.columns, e.sources, e.stored_as(storage)) for e in entries]
        self._key = xxhash.xxh3_128_hexdigest(repr((FORMAT_VERSION, states, layout)).encode())
        self._places: dict[str, _Place] = {}

    def _size(self, entry: Entry) -> int:
        return _engine.storage_bytes(entry.stored_as(self._storage), entry.rows, entry.columns)

    def open(self) -> None:
        try:
            reader = gguf.GGUFReader(self.path)
            key = reader.fields["vevo2.cache_key"].contents()
            tensors = {tensor.name: tensor for tensor in reader.tensors}
            checksums = tensors[CHECKSUMS].data.view(np.uint64).tolist()
            self._places = {
                entry.name: _Place(tensors[entry.name].data_offset, self._size(entry), checksum)
                for entry, checksum in zip(self._entries, checksums, strict=True)
            }
        except Exception as error:  # the reader checks little, so damage can raise anything
            raise UnusableCacheError from error
        if key != self._key:
            raise UnusableCacheError

    def read(self, entry: Entry) -> Bytes:
        """Maps one tensor at a time, so that the file never counts as resident all at once."""
        place = self._places[entry.name]
        try:
            stored = np.memmap(self.path, np.uint8, "r", place.offset, (place.size,))
        except (OSError, ValueError) as error:
            raise UnusableCacheError from error
        if xxhash.xxh3_64_intdigest(stored.data) != place.checksum:
            raise UnusableCacheError
        return stored

    def write(self, tensors: Iterable[Bytes]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        for abandoned in self.path.parent.glob(f".{glob.escape(self.path.name)}.*{PARTIAL_SUFFIX}"):
            abandoned.unlink()
        with replacing(self.path) as partial:
            writer = gguf.GGUFWriter(partial, "vevo2")
            try:
                self._write_header(writer)
                checksums = []
                for stored in tensors:
                    writer.write_tensor_data(stored)
                    checksums.append(xxhash.xxh3_64_intdigest(stored.data))
                writer.write_tensor_data(np.array(checksums, np.uint64))
            finally:
                writer.close()

    def _write_header(self, writer: gguf.GGUFWriter) -> None:
        writer.add_uint32("vevo2.format_version", FORMAT_VERSION)
        writer.add_string("vevo2.cache_key", self._key)
        for entry in self._entries:
            size = self._size(entry)
            ggml_type = gguf.GGMLQuantizationType[entry.stored_as(self._storage).upper()]
            byte_shape = (entry.rows, size // entry.rows)
            writer.add_tensor_info(entry.name, byte_shape, np.dtype(np.uint8), size, ggml_type)
        count = len(self._entries)
        writer.add_tensor_info(CHECKSUMS, (count,), np.dtype(np.int64), 8 * count)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
