"""Writing files whole or not at all, and where the package keeps its own."""

import os
import secrets
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib import resources
from pathlib import Path
from typing import BinaryIO

import platformdirs

from vevo2.errors import CheckpointError, OutputError, one_line

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".partial"
LOCK_SUFFIX = ".lock"
LFS_POINTER = b"version https://git-lfs"


def user_path(path: PathLike) -> Path:
    """With `~` expanded. Path.expanduser would raise on a file called "~draft.txt"."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def mini_folder() -> Path:
    return Path(str(resources.files("vevo2") / "assets" / "mini" / "MODEL_CARD.md")).parent


def cache_folder() -> Path:
    return Path(os.environ.get("VEVO2_CACHE") or platformdirs.user_cache_dir("vevo2"))


def voices_folder() -> Path:
    return Path(os.environ.get("VEVO2_VOICES") or platformdirs.user_data_path("vevo2") / "voices")


def refuse_lfs_pointer(path: Path) -> None:
    with path.open("rb") as file:
        if file.read(len(LFS_POINTER)) == LFS_POINTER:
            raise CheckpointError(f"{path} is a Git LFS pointer: run 'git lfs pull'")


def _hidden_stem(path: Path) -> str:
    return f".{path.name[:50]}"


@contextmanager
def _owning(partial: Path, wait: bool) -> Iterator[None]:
    """Removes the file afterwards. The system frees the lock however its holder dies."""
    import filelock  # slow to import

    # On a file of its own: where locks are binding, as on SMB, one would shut out the writer.
    lock = partial.with_suffix(LOCK_SUFFIX)
    with filelock.FileLock(lock, blocking=wait, thread_local=False):
        try:
            yield
        finally:
            partial.unlink(missing_ok=True)
            with suppress(OSError):  # Windows refuses, and there filelock removes it
                lock.unlink()


def remove_abandoned(paths: Iterable[Path]) -> None:
    """Removes what killed writers of these files left behind, and nothing of a live one's."""
    stems = defaultdict(set)
    for path in paths:
        stems[path.parent].add(_hidden_stem(path))
    for folder, ours in stems.items():
        for left in folder.glob(f".*.{'[0-9a-f]' * 8}.*"):
            if left.suffix in (PARTIAL_SUFFIX, LOCK_SUFFIX) and left.with_suffix("").stem in ours:
                # A live writer's lock raises Timeout, which is an OSError.
                with suppress(OSError), _owning(left.with_suffix(PARTIAL_SUFFIX), wait=False):
                    pass


@contextmanager
def replacing(path: Path, tidy: bool = True) -> Iterator[Path]:
    """Yields a new empty file, which takes the place of `path` if the block succeeds.

    Tidying lists the folder, so a writer of many files calls remove_abandoned once instead.
    """
    path = path.resolve()  # write through a link, and keep the link
    if tidy:
        remove_abandoned([path])
    partial = path.with_name(f"{_hidden_stem(path)}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    with _owning(partial, wait=True):
        partial.touch(exist_ok=False)
        with suppress(FileNotFoundError):
            shutil.copymode(path, partial)
        yield partial
        partial.replace(path)


def check_writable(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuses a path that could not take a result, or whose loss would be an input's."""
    target = user_path(path)
    try:
        folder = target.resolve().parent
        if not folder.is_dir():
            raise OutputError(f"{path} cannot be written: there is no folder {folder}")
        if target.exists():
            if not target.is_file():
                raise OutputError(f"{path} cannot be written: it is not a plain file")
            given = map(user_path, inputs)
            if any(source.exists() and target.samefile(source) for source in given):
                raise OutputError(f"{path} is one of the inputs: choose another output")
            if not os.access(target, os.W_OK):
                raise OutputError(f"{path} cannot be written: it is read-only")
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise OutputError(f"{path} cannot be written: {one_line(error)}") from error


@contextmanager
def writing_to(path: PathLike, tidy: bool = True) -> Iterator[BinaryIO]:
    """A user's output file, which is left as it was unless the block succeeds."""
    check_writable(path)
    try:
        with replacing(user_path(path), tidy) as partial, partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    except OSError as error:
        raise OutputError(f"{path} cannot be written: {one_line(error)}") from error
