"""The words that were heard in a recording."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

_SENTENCE_END = re.compile(r"[.!?…。！？]\W*$")


@dataclass(frozen=True)
class Word:
    text: str  # with its punctuation
    start: float  # seconds
    end: float
    probability: float  # the mean of its tokens'
    after_space: bool = field(default=True, repr=False)  # Chinese and Japanese have none

    @property
    def ends_sentence(self) -> bool:
        return bool(_SENTENCE_END.search(self.text))


def text_of(words: Iterable[Word]) -> str:
    return "".join(" " * word.after_space + word.text for word in words).strip()


def comparable(word: str) -> str:
    """Without what cannot be heard: case, punctuation and Unicode form."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", word).casefold()))


@dataclass(frozen=True)
class Transcript:
    words: tuple[Word, ...]
    language: str | None  # a code such as "en"; None if nothing was said and none was named
    seconds: float  # the recording's length

    @property
    def text(self) -> str:
        return text_of(self.words)

    def __str__(self) -> str:
        return self.text
