"""Cuts a text into parts that the model can speak in one pass."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from vevo2.text.cleaning import paragraphs

PARAGRAPH_PAUSE = 0.7  # seconds

_SYLLABLES = re.compile("[\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U0003ffff]")
_SPELT_OR_MARK = re.compile(r"[A-Z]|\b[^\W\d]\b|[^\w\s]")
_CLOSERS = "[\"')\\]»」』）】》]*"
_SENTENCE_END = re.compile(f"(?<![.!?…])[.!?…]++{_CLOSERS} |[。！？]+{_CLOSERS} ?")
_ABBREVIATION = re.compile(
    r"\b(?:[A-HJ-Z]|\w\.\w|Mr|Mrs|Ms|Dr|Prof|Sr|Jr|St|Mt|Rev|Gen|Col|Capt|Lt|Sgt|Hon|vs|cf)\. $"
)
_BEFORE_A_NUMBER = re.compile(r"\b(?:No|Nos|Fig|Vol|Ch|Sec|pp?|ca|approx|[A-Z][a-z]{2})\. $")
# From the best place to cut to the worst, with the pause that follows.
_LESSER_CUTS = (
    (re.compile(f"[,;:]{_CLOSERS} |[，；：、—–]+ ?"), 0.2),
    (re.compile(" "), 0.08),
    (re.compile("."), 0.05),
)
_SENTENCE_PAUSE = 0.4


@dataclass(frozen=True)
class Part:
    text: str
    pause: float  # seconds of silence before the next part


def speaking_seconds(text: str) -> float:
    """About how long the text takes at an ordinary pace."""
    syllables = len(_SYLLABLES.findall(text))
    digits = sum(map(str.isdigit, text))
    letters = sum(map(str.isalpha, text)) - syllables
    return 0.24 * syllables + 0.35 * digits + 0.08 * letters


def slowest_seconds(text: str) -> float:
    """How long a slow speaker takes, who also spells out capitals and stops at every mark."""
    return 2 * speaking_seconds(text) + 0.5 * len(_SPELT_OR_MARK.findall(text))


def _sentence_ends(text: str) -> Iterator[int]:
    for match in _SENTENCE_END.finditer(text):
        end = match.end()
        before, after = text[max(0, end - 12) : end], text[end : end + 1]
        if match.group()[0] in "。！？" or not (
            after.islower()
            or _ABBREVIATION.search(before)
            or (after.isdigit() and _BEFORE_A_NUMBER.search(before))
        ):
            yield end


def _split(text: str, limit: float, pause: float, level: int = 0) -> Iterator[Part]:
    total = speaking_seconds(text)
    if total <= limit or level > len(_LESSER_CUTS):
        if total:
            yield Part(text.strip(), pause)
        return
    if level == 0:
        ends, inner_pause = list(_sentence_ends(text)), _SENTENCE_PAUSE
    else:
        pattern, inner_pause = _LESSER_CUTS[level - 1]
        ends = [match.end() for match in pattern.finditer(text)]
    # Aim at parts of even length: a last part of one word would sound odd.
    aim = total / math.ceil(total / limit)
    start, seconds = 0, 0.0
    for first, last in pairwise([0, *ends, len(text)]):
        piece = speaking_seconds(text[first:last])
        if seconds and piece and (seconds + piece > limit or seconds >= aim):
            yield from _split(text[start:first], limit, inner_pause, level + 1)
            start, seconds = first, 0.0
        seconds += piece
    yield from _split(text[start:], limit, pause, level + 1)


def split_text(text: str, limit: float) -> list[Part]:
    """Parts of at most `limit` seconds, cut at paragraphs, sentences, clauses and then words."""
    return [part for block in paragraphs(text) for part in _split(block, limit, PARAGRAPH_PAUSE)]


def halve(part: Part) -> list[Part]:
    return list(_split(part.text, 0.7 * speaking_seconds(part.text), part.pause))
