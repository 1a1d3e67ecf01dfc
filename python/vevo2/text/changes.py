"""What an edit changes among a recording's words."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from vevo2.errors import InputError
from vevo2.text.matching import (
    corrected,
    differences,
    find,
    likeness,
    words_of,
)
from vevo2.text.replacements import Replacement, with_time
from vevo2.text.transcript import Word, text_of

MISHEARD = 0.75  # a likeness at which heard words may be the typed ones
UNSURE = 0.5  # a heard word's probability
FEW_WORDS = 5
_LAST_MARKS = re.compile(r"[^\w%]*$")

log = logging.getLogger("vevo2")


@dataclass(frozen=True)
class Change:
    first: int  # the old words [first, last)
    last: int
    new: tuple[Word, ...]


def applied(words: Sequence[Word], changes: Sequence[Change], first: int, last: int) -> Change:
    """Words [first, last) with those changes made, as one change."""
    new, done = list[Word](), first
    for change in changes:
        new += [*words[done : change.first], *change.new]
        done = change.last
    return Change(first, last, (*new, *words[done:last]))


def with_source_text(heard: Sequence[Word], text: str) -> tuple[list[Word], slice]:
    """The words with a typed text in place of those that it covers, and where that lies."""
    text, near = with_time(text)
    match, typed = find(heard, text, near, MISHEARD), words_of(text)
    first, last = match.first, match.last
    # A typed word at either end with no counterpart was misheard as the word beyond the match.
    for ours, theirs in differences(heard[first:last], typed):
        if ours.start == ours.stop and theirs.start == 0:
            first = max(0, first - theirs.stop)
        elif ours.start == ours.stop and theirs.stop == len(typed):
            last += theirs.stop - theirs.start
    if last < len(heard):
        typed[-1] = _with_marks(typed[-1], heard[last - 1])
    words = [*heard[:first], *corrected(heard[first:last], typed), *heard[last:]]
    return words, slice(first, first + len(typed))


def _is_misheard(old: Sequence[Word], new: Sequence[Word]) -> bool:
    if likeness(old[:1], new[:1]) == 1:  # words were added or taken away after it
        return False
    if likeness(old, new) < MISHEARD or min(word.probability for word in old) >= UNSURE:
        return False
    log.warning(
        "%r at %.1f s is left as it is, since it may be %r misheard. To change it, use replace.",
        *(text_of(old), old[0].start, text_of(new)),
    )
    return True


def _changes(old: Sequence[Word], new: Sequence[Word], at: int) -> list[Change]:
    found = []
    for ours, theirs in differences(old, new):
        if likeness(old[ours], new[theirs]) == 1:
            continue
        first, start = ours.start, theirs.start
        # Where a sentence now goes on, or now ends, the word before needs another melody.
        is_one_sided = not (old[ours] and new[theirs])
        if is_one_sided and first and old[first - 1].ends_sentence != new[start - 1].ends_sentence:
            first, start = first - 1, start - 1
        found.append(Change(at + first, at + ours.stop, tuple(new[start : theirs.stop])))
    return found


def changes_to(words: Sequence[Word], covered: slice, text: str) -> list[Change]:
    """Those that turn the covered words into the text."""
    old, new = words[covered], words_of(text)
    if covered.stop < len(words):
        new[-1] = _with_marks(new[-1], old[-1])
    if 2 * len(new) < len(old) - FEW_WORDS:
        log.warning(
            "The text has %d words in place of %d, and the rest are deleted. To change only a "
            "part, use replace or a source text.",
            *(len(new), len(old)),
        )
    found = _changes(old, new, covered.start)
    return [each for each in found if not _is_misheard(words[each.first : each.last], each.new)]


def _with_marks(word: Word, other: Word) -> Word:
    """Ending with the other's punctuation, unless it has its own."""
    if _marks_of(word):
        return word
    return replace(word, text=word.text + _marks_of(other))


def _marks_of(word: Word) -> str:
    return word.text[len(_LAST_MARKS.sub("", word.text)) :]


def changes_by(words: Sequence[Word], covered: slice, pairs: Sequence[Replacement]) -> list[Change]:
    """A pair whose sides are the same has its words said again."""
    changes, spans = [], []
    for pair in pairs:
        match, new = find(words[covered], pair.old, pair.near, 1), words_of(pair.new)
        first, last = covered.start + match.first, covered.start + match.last
        if new:
            new[-1] = _with_marks(new[-1], words[last - 1])
        changes += _changes(words[first:last], new, first) or [Change(first, last, tuple(new))]
        spans.append((first, last, pair.old))
    for (_, end, one), (start, _, other) in pairwise(sorted(spans)):
        if start < end:
            raise InputError(f"{one!r:.80} and {other!r:.80} overlap: make them one replacement")
    return sorted(changes, key=lambda change: (change.first, change.last))


def anchored(words: Sequence[Word], change: Change) -> Change:
    """An insertion or a deletion takes in a word of its own sentence, to be said with it."""
    first, last, new = change.first, change.last, change.new
    if new and first < last:
        return change
    if first and (last == len(words) or not words[first - 1].ends_sentence):
        before = words[first - 1]
        if not new and words[last - 1].ends_sentence:
            before = _with_marks(before, words[last - 1])
        return Change(first - 1, last, (before, *new))
    return Change(first, min(last + 1, len(words)), (*new, *words[last : last + 1]))
