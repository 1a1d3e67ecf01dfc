"""Voices that go by a name: the user's saved ones, and those that ship with the package."""

import re
from pathlib import Path

from vevo2.errors import AudioError, InputError
from vevo2.files import PathLike, mini_folder, user_path, voices_folder

DEFAULT = "ljspeech"
SUFFIX = ".voice"
_NAME = re.compile(r"\w[\w -]{0,59}")


def _voices_in(folder: Path) -> dict[str, Path]:
    return {path.stem.casefold(): path for path in sorted(folder.glob(f"*{SUFFIX}"))}


def bundled() -> dict[str, Path]:
    return _voices_in(mini_folder() / "voices")


def saved() -> dict[str, Path]:
    return _voices_in(voices_folder())


def path_for(name: str) -> Path:
    """Where the user's voice of this name is, or would be, saved."""
    if not _NAME.fullmatch(name):
        raise InputError(
            f"a voice's name is up to 60 letters, digits, spaces, - or _: not {name!r}"
        )
    if name.casefold() in bundled():
        raise InputError(f"{name} is a bundled voice: it cannot be replaced or removed")
    return saved().get(name.casefold(), voices_folder() / f"{name}{SUFFIX}")


def every() -> dict[str, Path]:
    return saved() | bundled()


def resolve(name: PathLike, folder: Path = Path()) -> Path:
    """A bare name is a voice's, unless no voice has it. Anything else is a path from `folder`."""
    if isinstance(name, str) and _NAME.fullmatch(name):
        named = every()
        if name.casefold() in named:
            return named[name.casefold()]
        if not (folder / name).exists():
            raise AudioError(f"there is no file or voice {name}; the voices are {', '.join(named)}")
    return folder / user_path(name)
