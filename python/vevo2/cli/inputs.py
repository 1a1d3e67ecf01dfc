"""Texts and voices, from what the command line gives."""

import sys
from typing import TYPE_CHECKING

from vevo2.errors import InputError
from vevo2.text.cleaning import check_text

if TYPE_CHECKING:
    from vevo2.voices.voice import Voice


def read_text(text: str | None, file: str | None) -> str:
    from vevo2.text.text_file import read_text_file

    if text is not None and file is not None:
        raise InputError("give the text or --text-file, not both")
    if text is None or text == "-":
        if text is None and file is None and sys.stdin.isatty():
            raise InputError("there is no text: give it as an argument, or use --text-file")
        text = read_text_file(file or "-")
    check_text(text)
    return text


def read_voice(name: str | None, transcript: str | None) -> "Voice":
    from vevo2.voices.voice import as_voice

    if name is None and transcript is not None:
        raise InputError("a transcript was given without its recording")
    return as_voice(name, transcript)
