"""From a safetensors file to the engine's tensors, in ggml's standard types."""

import re
from pathlib import Path

import ml_dtypes  # noqa: F401 (gives numpy, and so safetensors, bfloat16)
import numpy as np
from safetensors import SafetensorError, safe_open

from vevo2 import _engine
from vevo2.checkpoint.tensor_table import Entry
from vevo2.common.arrays import Bytes
from vevo2.common.files import refuse_lfs_pointer
from vevo2.errors import CheckpointError, one_line

FLOAT_TYPES = ("F32", "F16", "BF16")
LAYER_NUMBER = re.compile(r"(?:(?<=\.layers\.)|(?<=\.convnext\.))\d+")


def _further_layers(present: set[str], used: set[str]) -> set[str]:
    """Unused tensors of a stack that is used. Running only part of it would give noise."""
    kinds = {LAYER_NUMBER.sub("", name) for name in used if LAYER_NUMBER.search(name)}
    return {name for name in present - used if LAYER_NUMBER.sub("", name) in kinds}


class Converter:
    """Checks every name and shape first, so that a wrong config allocates nothing."""

    def __init__(self, path: Path, entries: list[Entry]) -> None:
        self._path = path
        try:
            refuse_lfs_pointer(path)
            self._file = safe_open(path, "numpy")
        except (OSError, SafetensorError) as error:
            raise CheckpointError(f"{path} is damaged or cut short: {one_line(error)}") from error
        present = set(self._file.keys())
        used = {name for entry in entries for name in entry.sources}
        if extra := _further_layers(present, used):
            raise CheckpointError(f"{path} has more layers than its config says: {min(extra)}")
        for name, shape in (source for entry in entries for source in entry.sources.items()):
            if name not in present:
                raise CheckpointError(f"{path} has no tensor {name} (expected shape {shape})")
            tensor = self._file.get_slice(name)
            found, dtype = tuple(tensor.get_shape()), tensor.get_dtype()
            if found != shape:
                raise CheckpointError(f"{path}: {name}: expected shape {shape}, found {found}")
            if dtype not in FLOAT_TYPES:
                raise CheckpointError(f"{path}: {name}: expected F32, F16 or BF16, found {dtype}")

    def convert(self, entry: Entry, storage: str) -> Bytes:
        try:
            parts = [self._file.get_tensor(n).astype(np.float32, copy=False) for n in entry.sources]
        except (OSError, SafetensorError) as error:
            raise CheckpointError(f"{self._path} cannot be read: {one_line(error)}") from error
        for name, part in zip(entry.sources, parts, strict=True):
            if not np.isfinite([part.min(), part.max()]).all():
                raise CheckpointError(f"{self._path}: {name} holds NaN or infinity")
        values = entry.arrange(*parts).reshape(entry.rows, entry.columns)
        return _engine.convert(values, entry.stored_as(storage))
