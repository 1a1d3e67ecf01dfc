"""The words that were heard in a recording."""

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vevo2.common.files import PathLike, writing_to
from vevo2.errors import OutputError
from vevo2.text import subtitles

FORMATS = ("txt", *subtitles.FORMATS, "json")
LONGEST_CUE, MOST_CHARACTERS = 7.0, 84  # seconds; two lines of a subtitle
LONGEST_PAUSE = 0.9  # seconds within a cue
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


def format_of(path: PathLike) -> str:
    if (kind := Path(path).suffix.lower().removeprefix(".")) not in FORMATS:
        raise OutputError(f"{path} must end in one of .{', .'.join(FORMATS)}")
    return kind


def _split(words: Sequence[Word]) -> list[Sequence[Word]]:
    fits = words[-1].end - words[0].start <= LONGEST_CUE and len(text_of(words)) <= MOST_CHARACTERS
    if fits or len(words) == 1:
        return [words]

    def cost(at: int) -> float:
        """The middle is best, but a comma in the middle half is better."""
        return abs(at / len(words) - 0.5) + 0.25 * words[at - 1].text[-1:].isalnum()

    at = min(range(1, len(words)), key=cost)
    return _split(words[:at]) + _split(words[at:])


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

    def cues(self, shortest: float = 0) -> list[Sequence[Word]]:
        """A sentence each, or pieces of a long one. One under `shortest` joins its neighbour."""
        words, pieces, first = self.words, [], 0
        for last, word in enumerate(words, 1):
            is_last = last == len(words)
            if word.ends_sentence or is_last or words[last].start - word.end > LONGEST_PAUSE:
                pieces += _split(words[first:last])
                first = last
        found: list[Sequence[Word]] = []
        for piece in pieces:
            is_near = found and piece[0].start - found[-1][-1].end <= LONGEST_PAUSE
            if is_near and min(cue[-1].end - cue[0].start for cue in (found[-1], piece)) < shortest:
                piece = (*found.pop(), *piece)
            found.append(piece)
        return found

    def formatted(self, kind: str) -> str:
        """What save() would put in a file with that extension."""
        if kind == "txt":
            return f"{self.text}\n" if self.words else ""
        if kind == "json":
            words = [
                {"text": w.text, "start": w.start, "end": w.end, "probability": w.probability}
                for w in self.words
            ]
            facts = {"text": self.text, "language": self.language, "seconds": self.seconds}
            return json.dumps(facts | {"words": words}, ensure_ascii=False) + "\n"
        return subtitles.subtitles(((c[0].start, c[-1].end, text_of(c)) for c in self.cues()), kind)

    def save(self, path: PathLike) -> None:
        """Writes text, SRT, WebVTT or JSON by the extension, in UTF-8."""
        content = self.formatted(format_of(path))
        with writing_to(path) as file:
            file.write(content.encode())
