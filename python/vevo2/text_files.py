"""Reading a text from a file."""

from vevo2.errors import InputError, one_line
from vevo2.files import user_path
from vevo2.text.cleaning import MOST_CHARACTERS


def read_text_file(file: str) -> str:
    """- is standard input. It reads only enough to tell that a text is over the limit."""
    name, source = ("standard input", 0) if file == "-" else (file, user_path(file))
    try:
        with open(source, encoding="utf-8-sig", closefd=file != "-") as stream:
            return stream.read(MOST_CHARACTERS + 1)
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text: save it as UTF-8") from error
    except OSError as error:
        raise InputError(f"{name} cannot be read: {one_line(error)}") from error
