"""Writing files whole or not at all, and where the package keeps its own."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import resources
from pathlib import Path

import platformdirs

PathLike = str | os.PathLike[str]
PARTIAL_SUFFIX = ".partial"


def mini_folder() -> Path:
    return Path(str(resources.files("vevo2") / "assets" / "mini" / "MODEL_CARD.md")).parent


def cache_folder() -> Path:
    return Path(os.environ.get("VEVO2_CACHE") or platformdirs.user_cache_dir("vevo2"))


def voices_folder() -> Path:
    return Path(os.environ.get("VEVO2_VOICES") or platformdirs.user_data_path("vevo2") / "voices")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a new empty file, which takes the place of `path` if the block succeeds."""
    path = path.resolve()  # write through a link, and keep the link
    partial = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}{PARTIAL_SUFFIX}")
    partial.touch(exist_ok=False)
    try:
        with suppress(FileNotFoundError):
            shutil.copymode(path, partial)
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
