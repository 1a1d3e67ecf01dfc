"""Reads a torch zip of float vectors without torch, and without running anything from it."""

import io
import pickle
import pickletools
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from vevo2.common.arrays import Floats
from vevo2.errors import CheckpointError, one_line

LARGEST_MEMBER = 1 << 20
STORAGE_TYPES = {"FloatStorage": "<f4", "HalfStorage": "<f2", "DoubleStorage": "<f8"}


def _rebuild_tensor(
    storage: Floats, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: object
) -> Floats:
    (size,), (stride,) = shape, strides
    return storage[offset::stride][:size]


class _Unpickler(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._root = archive.namelist()[0].partition("/")[0]
        content = self._member("data.pkl")
        # The unpickler allocates a table as long as the highest slot that the file names.
        slots = (slot for op, slot, _ in pickletools.genops(content) if op.name.endswith("PUT"))
        if any(isinstance(slot, int) and slot > len(content) for slot in slots):
            raise pickle.UnpicklingError("it claims more objects than it holds")
        super().__init__(io.BytesIO(content))

    def _member(self, name: str) -> bytes:
        with self._archive.open(f"{self._root}/{name}") as file:
            return file.read(LARGEST_MEMBER)

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: _rebuild_tensor(*arguments)
        if (module, name) == ("collections", "OrderedDict"):
            return dict
        if module == "torch" and name in STORAGE_TYPES:
            return STORAGE_TYPES[name]
        raise pickle.UnpicklingError(f"it asks to run {module}.{name}")

    def persistent_load(self, pid: Any) -> Floats:
        _, dtype, key, *_ = pid
        return np.frombuffer(self._member(f"data/{key}"), dtype).astype(np.float32)


def read_vectors(path: Path, names: tuple[str, ...], size: int) -> list[Floats]:
    try:
        with zipfile.ZipFile(path) as archive:
            content = _Unpickler(archive).load()
        vectors = [np.fromiter(content[name], np.float32) for name in names]
    except Exception as error:  # pickle documents no limit on what bad data raises
        raise CheckpointError(
            f"{path} is not a torch file of {' and '.join(names)}: {one_line(error)}"
        ) from error
    for name, vector in zip(names, vectors, strict=True):
        if vector.shape != (size,):
            raise CheckpointError(f"{path}: {name}: expected shape {(size,)}, found {vector.shape}")
        if not np.isfinite(vector).all():
            raise CheckpointError(f"{path}: {name} holds NaN or infinity")
    return vectors
