"""Chooses the stretch to remake for each change, and its context. Positions are in frames."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass

from vevo2.audio.joining import EDGE, pauses_in
from vevo2.audio.units import FRAME_RATE, FRAMES_PER_CODE
from vevo2.common.arrays import Floats
from vevo2.text.changes import Change, anchored, applied
from vevo2.text.transcript import Word

DOUBT = 12  # by which a word's time may be wrong
REACH = 16  # beyond that, within which a cut is looked for
MATCHED = 45  # of old speech after a change, which the new speech is aligned with
IN_PAUSE = 4  # what a stretch takes of the pause at either end
SHORTEST_LEAD, LONGEST_LEAD = 3 * FRAME_RATE, 8 * FRAME_RATE
LONGEST_GAP = FRAME_RATE * 3 // 2  # in a prompt: the model would imitate a longer pause


@dataclass(frozen=True, eq=False)
class Passage:
    """The model hears the sound from `lead` to `start`, and goes on from there."""

    change: Change
    lead: int
    start: int
    end: int  # in a pause, or else the first frame at which the old speech may resume
    matched: int  # frames after `end` that the model says too; 0 in a pause
    opens: bool  # it starts in a pause
    before: Sequence[Word]  # from the lead to the change
    after: Sequence[Word]  # to be said after it

    @property
    def joined(self) -> int:
        """Within speech, the waves join just before the start, where both come from one mel."""
        return self.start if self.opens else max(self.lead, self.start - EDGE)


class Timeline:
    """A recording's words and the pauses between them. Boundary i comes before word i."""

    def __init__(self, words: Sequence[Word], powers: Floats) -> None:
        self.words, self._powers = words, powers
        self._starts = [round(word.start * FRAME_RATE) for word in words] + [len(powers)]
        self._ends = [0] + [round(word.end * FRAME_RATE) for word in words]
        self._pauses: dict[int, tuple[int, int]] = {}
        for first, last in pauses_in(powers):
            if (at := self._boundary_of(first, last)) is not None:
                self._pauses[at] = self._pauses.get(at, (first, last))[0], last
        # Under music or noise, only the words' times tell where the speech begins and ends.
        start, end = max(0, self._starts[0] - DOUBT), min(len(powers), self._ends[-1] + DOUBT)
        self._pauses = {0: (0, start), len(words): (end, len(powers))} | self._pauses

    def _boundary_of(self, first: int, last: int) -> int | None:
        def distance(at: int) -> int:
            is_marked = at in (0, len(self.words)) or not self.words[at - 1].text[-1].isalnum()
            gap = max(self._ends[at] - last, first - self._starts[at], 0)
            return gap - DOUBT * is_marked

        if first == 0 or last == len(self._powers):
            return 0 if first == 0 else len(self.words)
        middle = bisect(self._starts, first)
        nearest = min(range(max(0, middle - 3), min(middle + 4, len(self._starts))), key=distance)
        return nearest if distance(nearest) <= DOUBT else None

    def _is_phrase(self, change: Change) -> bool:
        return change.first in self._pauses and change.last in self._pauses

    def removal(self, change: Change) -> tuple[int, int] | None:
        """The frames to cut out, if it only deletes what lies between two pauses."""
        if change.new or not self._is_phrase(change):
            return None
        before, after = self._pauses[change.first], self._pauses[change.last]
        if change.last == len(self.words):  # the recording keeps its own ending
            return min(before[0] + IN_PAUSE, before[1]), min(after[0] + IN_PAUSE, after[1])
        return max(before[1] - IN_PAUSE, before[0]), max(after[1] - IN_PAUSE, after[0])

    def _span(self, change: Change) -> tuple[int, int]:
        if removal := self.removal(change):
            return removal
        passage = self.passage(change)
        return passage.joined, passage.end + min(passage.matched, REACH)

    def merged(self, changes: Sequence[Change]) -> list[Change]:
        """Each with words to say, or else a removal. Those whose stretches meet become one."""
        groups: list[tuple[list[Change], Change]] = []
        for change in changes:
            group = [change]
            while True:
                whole = applied(self.words, group, group[0].first, group[-1].last)
                whole = whole if self.removal(whole) else anchored(self.words, whole)
                if not groups or self._are_apart(groups[-1][1], whole):
                    break
                group = groups.pop()[0] + group
            groups.append((group, whole))
        return [whole for _, whole in groups]

    def _are_apart(self, one: Change, other: Change) -> bool:
        return one.last <= other.first and self._span(one)[1] <= self._span(other)[0]

    def _pause_before(self, at: int) -> int:
        return max(each for each in self._pauses if each <= at)

    def _start(self, at: int) -> tuple[int, int | None]:
        """The frame before that boundary at which to cut, and the boundary if it is a pause's."""
        latest = self._starts[at] - DOUBT
        pause = self._pause_before(at)
        first, last = self._pauses[pause]
        if pause == at or last >= latest - REACH:
            return max(last - IN_PAUSE, (first + last) // 2 if pause else 0), pause

        def fault(frame: int) -> float:
            return float(self._powers[frame - 1 : frame + 1].sum()) * (1 + latest - frame)

        return min(range(latest, latest - REACH, -1), key=fault), None

    def _lead(self, at: int, start: int) -> tuple[int, int]:
        """The boundary and the frame at which the prompt begins."""
        found = None
        for each in sorted((each for each in self._pauses if each <= at), reverse=True):
            first, last = self._pauses[each]
            if start - last > LONGEST_LEAD:
                break
            found = each, min(start, max(first, last - IN_PAUSE))
            is_sentence = each == 0 or self.words[each - 1].ends_sentence
            if last - first > LONGEST_GAP or (start - last >= SHORTEST_LEAD and is_sentence):
                break
        if found is None:
            each = min(at, bisect(self._starts, start - LONGEST_LEAD))
            found = each, min(start, self._starts[each])
        return found

    def passage(self, change: Change, spare: int = 0) -> Passage:
        """It begins so many `spare` words earlier, though not beyond a pause."""
        words, at = self.words, change.first
        old, new = ([word.text for word in side] for side in (words[at : change.last], change.new))
        if old != new and old[:1] == new[:1] and at + 1 not in self._pauses:
            at += 1  # the word that anchors it need only be said from the cut on
        start, pause = self._start(max(at - spare, self._pause_before(at)))
        first = change.first if pause is None else pause
        opening, lead = self._lead(first, start)
        lead += (start - lead) % FRAMES_PER_CODE
        last = min(each for each in self._pauses if each >= change.last)
        (quiet, loud), end = self._pauses[last], self._ends[change.last] + DOUBT // 2
        if last == change.last or quiet < end + REACH:
            end = min(quiet + IN_PAUSE, (quiet + loud) // 2 if last < len(words) else loud)
            change, matched, after = applied(words, [change], first, last), 0, words[:0]
        else:
            matched = min(MATCHED, quiet - end)
            after = words[change.last : min(last, bisect(self._starts, end + 3 * MATCHED))]
            change = applied(words, [change], first, change.last)
        before = words[opening:first]
        return Passage(
            change, lead, start, max(end, start + 1), matched, pause is not None, before, after
        )
