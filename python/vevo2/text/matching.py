"""Finds typed words among heard ones, which may be spelt in another way or be misheard."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby, pairwise, product

from rapidfuzz.distance import Indel

from vevo2.errors import InputError
from vevo2.text.cleaning import UNSPACED, clean
from vevo2.text.comparison import spelling
from vevo2.text.splitting import speaking_seconds
from vevo2.text.transcript import Word, text_of

ANCHOR_WORDS = 12  # a longer text is found by its two ends
SPARE_WORDS = 4  # by which two ways of writing a phrase may differ
ALIKE = 0.6  # a likeness that is enough where a time points to the words
SHOWN = 5


class NotFoundError(InputError):
    """The recording has nothing like the words."""


@dataclass(frozen=True)
class Match:
    first: int  # words [first, last)
    last: int
    likeness: float  # from 0 to 1


def words_of(text: str) -> list[Word]:
    """With no times. In a script with no spaces, each character is a word."""
    words: list[Word] = []
    for space, piece in re.findall(f"( ?)([{UNSPACED}]|[^ {UNSPACED}]+)", f" {clean(text)}"):
        if words and not (spelling(piece) and spelling(words[-1].text)):  # a lone mark
            words[-1] = replace(words[-1], text=words[-1].text + space + piece)
        else:
            words.append(Word(piece, 0, 0, 1, after_space=bool(space)))
    return words


def spread(words: Sequence[Word], start: float, end: float) -> list[Word]:
    """Each gets its share of those seconds."""
    ends = [0, *accumulate(speaking_seconds(word.text) + 0.01 for word in words)]
    times = pairwise(start + (end - start) * each / (ends[-1] or 1) for each in ends)
    return [replace(word, start=a, end=b) for word, (a, b) in zip(words, times, strict=True)]


def as_typed(heard: Sequence[Word]) -> list[Word]:
    """Heard words, cut where words_of would cut their text: Whisper parts "9" from ".30"."""
    joined: list[Word] = []
    for word in heard:
        is_tail = not (word.after_space or re.match(f"[{UNSPACED}]", word.text))
        if joined and (is_tail or not _spelt([word])):
            last = joined.pop()
            word = replace(last, text=text_of([last, word]), end=word.end)
        joined.append(word)
    return [
        replace(piece, probability=word.probability, after_space=word.after_space and not index)
        for word in joined
        for index, piece in enumerate(spread(words_of(word.text), word.start, word.end))
    ]


def _spelt(words: Sequence[Word]) -> str:
    return spelling(" ".join(word.text for word in words))


def likeness(ours: Sequence[Word], theirs: Sequence[Word]) -> float:
    return Indel.normalized_similarity(_spelt(ours), _spelt(theirs))


def differences(old: Sequence[Word], new: Sequence[Word]) -> Iterator[tuple[slice, slice]]:
    """The runs of each that are not spelt as the other's, with as many words as can be alike."""
    steps = Indel.opcodes([_spelt([w]) for w in old], [_spelt([w]) for w in new])
    for is_equal, group in groupby(steps, lambda step: step.tag == "equal"):
        run = list(group)
        if not is_equal:
            yield (
                slice(run[0].src_start, run[-1].src_end),
                slice(run[0].dest_start, run[-1].dest_end),
            )


def _apart(found: Sequence[Match]) -> list[Match]:
    """The best first, and none that overlaps a better one. Every exact one is among them."""
    kept: list[Match] = []
    taken: set[int] = set()
    for match in sorted(found, key=lambda each: -each.likeness):
        if match.likeness < 1 and len(kept) >= 10 * SHOWN:
            break
        if taken.isdisjoint(own := range(match.first, match.last)):
            kept.append(match)
            taken.update(own)
    return kept


def matches(words: Sequence[Word], phrase: Sequence[Word]) -> list[Match]:
    wanted, count = _spelt(phrase), len(phrase)
    if count > ANCHOR_WORDS:
        heads, tails = matches(words, phrase[:ANCHOR_WORDS]), matches(words, phrase[-ANCHOR_WORDS:])
        spans = [(head.first, tail.last) for head, tail in product(heads, tails)]
        spans.sort(key=lambda span: abs(span[1] - span[0] - count))
        spans = [(0, len(words)), *spans[: 10 * SHOWN]]
    else:
        sizes = range(max(1, count - SPARE_WORDS), count + SPARE_WORDS + 1)
        spans = [(a, min(a + size, len(words))) for a, size in product(range(len(words)), sizes)]
    # "nine o'clock" is spelt as "9" is, so of equals, the one with as many words comes first.
    spans.sort(key=lambda span: abs(span[1] - span[0] - count))
    return _apart(
        [
            Match(a, b, Indel.normalized_similarity(_spelt(words[a:b]), wanted))
            for a, b in spans
            if a < b
        ]
    )


def find(words: Sequence[Word], text: str, near: float | None, least: float) -> Match:
    """The one place that is at least so like the text. A time chooses, and forgives mishearing."""
    found = matches(words, words_of(text))

    def distance(match: Match) -> float:
        start, end = words[match.first].start, words[match.last - 1].end
        return max(start - (near or 0), (near or 0) - end, 0)

    if near is not None:
        there = [each for each in found if each.likeness >= ALIKE and distance(each) <= 2]
        good = sorted(there, key=lambda each: (each.likeness < 1, distance(each)))[:1]
    else:
        good = [each for each in found if each.likeness >= max(least, found[0].likeness - 0.05)]
    if len(good) == 1:
        return good[0]
    shown = [
        (text_of(words[each.first : each.last]).strip(".,;:!?"), words[each.first].start)
        for each in (sorted(good, key=lambda each: each.first) or found)[:SHOWN]
    ]
    places = ", ".join(f"{said!r:.60} at {start:.1f} s" for said, start in shown)
    if good:
        raise InputError(
            f"{text!r:.80} is said {len(good)} times: {places}. To choose one, give more of its "
            f'words, or add its time: "{text:.60}@{shown[0][1]:.1f}"'
        )
    where = "" if near is None else f" near {near:g} s"
    if not shown:
        raise NotFoundError(f"{text!r:.80} was not heard, and nor were any other words")
    raise NotFoundError(
        f"{text!r:.80} was not heard{where}. The nearest are {places}. To choose one, give its "
        f'words as they were heard, and its time: "{shown[0][0]:.60}@{shown[0][1]:.1f}"'
    )


def corrected(heard: Sequence[Word], typed: Sequence[Word]) -> list[Word]:
    """The typed words, at the times of the heard ones."""
    words: list[Word] = []
    done = 0
    for ours, theirs in [*differences(heard, typed), (slice(len(heard), 0), slice(0, 0))]:
        for word in heard[done : ours.start]:
            words.append(replace(typed[len(words)], start=word.start, end=word.end))
        if misheard := heard[ours]:
            start, end = misheard[0].start, misheard[-1].end
        else:
            start = end = words[-1].end if words else heard[0].start
        words += spread(typed[theirs], start, end)
        done = ours.stop
    return words
