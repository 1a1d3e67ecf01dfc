"""Text as people save and paste it, made into what the models were trained on."""

import re
import unicodedata

from vevo2.errors import InputError

MOST_CHARACTERS = 300_000  # over five hours of English, and in any script less than a WAV holds
MOST_MARKS = 30  # in a row: the bound of Unicode's stream-safe text, which no language nears
# Scripts with no spaces between words: CJK punctuation, kana, Han and full-width forms.
UNSPACED = "\u3001-\u30ff\u3400-\u9fff\uf900-\ufaff\uff01-\uff60\U00020000-\U0003ffff"

_PLAIN_FORMS = str.maketrans(
    dict.fromkeys("‘’‚‛ʼ", "'")
    | dict.fromkeys("“”„‟", '"')
    | dict.fromkeys("\ufeff\u200b\u2060\u00ad", "")
    | {"\u2029": "\n\n"}
)
_CONTROLS = re.compile(r"\x1b\[[0-?]*[@-~]|[\x00-\x08\x0e-\x1b\x7f]")  # a terminal's codes too


def _plain(text: str) -> str:
    return _CONTROLS.sub("", text.translate(_PLAIN_FORMS))


def _has_piled_marks(text: str) -> bool:
    """Normalizing a run of combining marks takes time by the square of its length."""
    marks = {ord(each): "\0" for each in set(text) if unicodedata.category(each)[0] == "M"}
    return "\0" * (MOST_MARKS + 1) in text.translate(marks)


def check_text(text: object, what: str = "the text") -> None:
    if not isinstance(text, str):
        raise InputError(f"{what} must be a string, not {type(text).__name__}")
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"{what} has more than the limit of {MOST_CHARACTERS:,} characters")
    if re.search("[\ud800-\udfff\x00]", text):
        raise InputError(f"{what} is not UTF-8 text")
    if _has_piled_marks(_plain(text)):
        raise InputError(f"{what} has more than {MOST_MARKS} combining marks in a row")
    if not any(character.isalpha() or character.isdigit() for character in clean(text)):
        raise InputError(f"{what} has no words in it" if text.strip() else f"{what} is empty")


def paragraphs(text: str) -> list[str]:
    """Blank lines part paragraphs. A single line break is only where an editor wrapped."""
    text = unicodedata.normalize("NFC", _plain(text))
    lines = "\n".join(" ".join(line.split()) for line in text.splitlines())
    lines = re.sub(f"(?<=[{UNSPACED}])\n(?=[{UNSPACED}])", "", lines)
    return [block.replace("\n", " ") for block in re.split("\n{2,}", lines.strip())]


def clean(text: str) -> str:
    return " ".join(paragraphs(text))
