"""Texts and voices, from what the command line gives."""

import sys
from typing import TYPE_CHECKING

from vevo2.errors import InputError, one_line
from vevo2.text.cleaning import MOST_CHARACTERS, check_text

if TYPE_CHECKING:
    from vevo2.voice import Voice


def read_text(text: str | None, file: str | None) -> str:
    if text is not None and file is not None:
        raise InputError("give the text or --text-file, not both")
    if text is None or text == "-":
        if text is None and file is None and sys.stdin.isatty():
            raise InputError("there is no text: give it as an argument, or use --text-file")
        text = _read_file(file or "-")
    check_text(text)
    return text


def _read_file(file: str) -> str:
    from vevo2.files import user_path

    name, source = ("standard input", 0) if file == "-" else (file, user_path(file))
    try:
        with open(source, encoding="utf-8-sig", closefd=file != "-") as stream:
            return stream.read(MOST_CHARACTERS + 1)
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text: save it as UTF-8") from error
    except OSError as error:
        raise InputError(f"{name} cannot be read: {one_line(error)}") from error


def read_voice(name: str | None, transcript: str | None) -> "Voice":
    from vevo2.voice import as_voice

    if name is None and transcript is not None:
        raise InputError("a transcript was given without its recording")
    return as_voice(name, transcript)
