"""A whole model in one GGUF file. docs/gguf.md gives the format."""

import copy
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import xxhash

from vevo2.checkpoint.config import Config, Document
from vevo2.checkpoint.tensor_file import Metadata, Slot, TensorFile, write_tensors
from vevo2.checkpoint.tensor_table import Entry
from vevo2.common.arrays import Bytes, Floats
from vevo2.errors import CheckpointError
from vevo2.runtime.storage import DEFAULT_STORAGE, STORAGE_TYPES

VERSION_KEY = "vevo2.format_version"
# A file states the first version that holds it, so that older releases open all that they can.
VERSIONS = 1, 2  # the second adds q8_h and Whisper's decoder
FILE_KEY, STORAGE_KEY, CHECKSUM_KEY = "vevo2.file.", "vevo2.storage.", "vevo2.checksum"
WHISPER_PREFIX = "whisper/"
CODES_FILE = "codes.json"  # what a folder's codes take from files that are not text


def slot_of(stage: str, entry: Entry, storage: str) -> Slot:
    stored = entry.stored_as(storage)
    layout = "q8_0" if stored == "q8_h" else stored
    return Slot(f"{stage}.{entry.name}", layout, entry.rows, entry.columns)


def _checksum(metadata: Metadata) -> str:
    digest = xxhash.xxh3_64()
    for key in sorted(metadata):
        if key.startswith((FILE_KEY, STORAGE_KEY)):
            digest.update(f"{key}\0{metadata[key]}\0".encode())
    return digest.hexdigest()


def codes_document(fingerprint: str, whisper_stats: Sequence[Floats]) -> str:
    mean, deviation = (vector.tolist() for vector in whisper_stats)
    return json.dumps({"fingerprint": fingerprint, "mean": mean, "std": deviation})


def write_model(
    path: Path,
    documents: Mapping[str, str],
    storage: Mapping[str, str],
    slots: Sequence[Slot],
    tensors: Iterable[Bytes],
) -> None:
    is_newer = "q8_h" in storage.values() or f"{WHISPER_PREFIX}tokenizer.json" in documents
    metadata: dict[str, str | int] = {VERSION_KEY: 2 if is_newer else 1}
    metadata |= {STORAGE_KEY + stage: name for stage, name in storage.items()}
    metadata |= {FILE_KEY + name: text for name, text in documents.items()}
    write_tensors(path, metadata | {CHECKSUM_KEY: _checksum(metadata)}, slots, tensors)


class ExportedModel:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        self.path = path.absolute()
        self._file = TensorFile(self.path)
        self._prefix = ""
        metadata = self._file.metadata
        if (version := metadata.get(VERSION_KEY)) not in VERSIONS:
            raise CheckpointError(
                f"{path} has format version {version}, and this vevo2 reads up to "
                f"{max(VERSIONS)}: upgrade to open it"
            )
        if CHECKSUM_KEY not in metadata:
            raise CheckpointError(f"{path} is not a whole model: `vevo2 export` writes one")
        self.storage = {stage: str(metadata.get(STORAGE_KEY + stage)) for stage in DEFAULT_STORAGE}
        known = set(self.storage.values()) <= set(STORAGE_TYPES)
        if not known or metadata[CHECKSUM_KEY] != _checksum(metadata):
            raise CheckpointError(f"{path} is damaged: its metadata does not match its checksum")

    def whisper(self) -> "ExportedModel":
        part = copy.copy(self)
        part._prefix = WHISPER_PREFIX
        return part

    def document(self, relative: str) -> Document:
        name = self._prefix + relative
        if not isinstance(text := self._file.metadata.get(FILE_KEY + name), str):
            if self._prefix:
                raise CheckpointError(
                    f"{self.path} lacks Whisper's decoder, so it cannot listen: export it again "
                    "from its checkpoint, or give --whisper DIR"
                )
            raise CheckpointError(f"{self.path} holds no {name}")
        return Document(f"{self.path} ({name})", text.encode())

    def fingerprint(self) -> str:
        config = Config.read(self.document(CODES_FILE))
        if not isinstance(found := config.values.get("fingerprint"), str):
            raise config.refuse("fingerprint", "text")
        return found

    def whisper_stats(self, size: int) -> list[Floats]:
        config = Config.read(self.document(CODES_FILE))
        return [np.array(config.numbers(key, size), np.float32) for key in ("mean", "std")]

    def reader(self, stage: str, entries: list[Entry], storage: str) -> Callable[[Entry], Bytes]:
        """Checks every name and shape first, so that a wrong config allocates nothing."""
        for entry in entries:
            self._file.check(slot_of(stage, entry, storage))
        return lambda entry: self._file.read(slot_of(stage, entry, storage))
