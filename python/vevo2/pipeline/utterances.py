"""Gets whole speech out of the AR model: decodes parts together, and retries those that fail."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from vevo2 import _engine
from vevo2.audio.units import CODE_RATE
from vevo2.common.arrays import Codes
from vevo2.errors import GenerationError
from vevo2.runtime.job import Job
from vevo2.stages.ar import ArRequest, ArRuntime
from vevo2.text.prompt import PromptParts
from vevo2.text.splitting import Part, halve, slowest_seconds, speaking_seconds

SAMPLING_STREAM = 1  # the first element of a seed's path
ATTEMPTS = 3
PARTS_AT_ONCE = 8  # more would add memory, and AR time is by then a sliver of the whole
FASTEST_SPEECH = 2.5  # times an ordinary pace: any faster, and words were left out
SLOWEST_MELODY = 1.5  # times its own length: the model follows it loosely
SPARE_SECONDS = 1.5  # for a breath before the words and a pause after them
SHORTEST_TO_SPLIT = 2.0  # seconds


@dataclass(frozen=True, eq=False)
class Utterance:
    """One pass of the model."""

    prompt: PromptParts
    pause: float  # seconds before the next
    place: tuple[int, ...]  # its index in its text, then in each split that it came from
    text_index: int = 0  # in a list of texts
    melody_seconds: float = 0

    @property
    def longest_seconds(self) -> float:
        """Any longer, and the model has added words, noises or silence of its own."""
        prompt, pace = self.prompt, 1.0
        if written := speaking_seconds(prompt.style_text or ""):  # a slow or sung style sets it
            pace = max(1, np.size(prompt.style_codes) / CODE_RATE / written)
        words = pace * slowest_seconds(prompt.text)
        return max(words, SLOWEST_MELODY * self.melody_seconds) + SPARE_SECONDS


def by_text(
    spoken: Iterable[tuple[Utterance, Codes]],
) -> Iterator[Iterator[tuple[Utterance, Codes]]]:
    return (parts for _, parts in groupby(spoken, key=lambda part: part[0].text_index))


class UtteranceDecoder:
    def __init__(self, ar: ArRuntime, job: Job) -> None:
        self._ar = ar
        self._job = job
        self._used: dict[int, int] = {}  # new tokens, by text

    def speak(
        self, utterances: Sequence[Utterance], first_alone: bool = False
    ) -> Iterator[tuple[Utterance, Codes]]:
        """In order. A split utterance comes back as its pieces. Grouping changes no code."""
        waiting = deque(utterances)
        while group := self._next_group(waiting, 1 if first_alone else PARTS_AT_ONCE):
            first_alone = False
            results = self._ar.run([self._request(u, 0) for u in group], self._job)
            for utterance, result in zip(group, results, strict=True):
                yield from self._settle(utterance, result)

    def stream(self, utterances: Sequence[Utterance]) -> Iterator[int]:
        """Each code as it is drawn. None can be taken back, so a part has one attempt."""
        waiting = deque(utterances)
        while group := self._next_group(waiting, 1):
            (utterance,) = group
            result = yield from self._ar.stream(self._request(utterance, 0), self._job)
            if fault := self._fault(utterance, result):
                raise GenerationError(
                    f"at {utterance.prompt.text[:60]!r}, the model {fault}: try another seed, or "
                    "generate_content_style, which tries again by itself"
                )
            self._count(utterance, result)

    def retake(self, utterance: Utterance, first: Codes, number: int) -> Codes | None:
        """Other codes for the latest part, whose own were `first`. None if they are not whole."""
        if (left := self._allowance(utterance)) == 0:  # the caller's cap has cut it short
            return None
        self._job.report.retries += 1
        request = self._request(utterance, ATTEMPTS + number)
        if left is not None:
            request = replace(request, cap=left + len(first))
        (result,) = self._ar.run([request], self._job)
        return result.codes if result.ended and not self._fault(utterance, result) else None

    def replace_take(self, utterance: Utterance, first: Codes, kept: Codes) -> None:
        """The caller's cap is for the codes that are kept."""
        self._used[utterance.text_index] += len(kept) - len(first)

    def _count(self, utterance: Utterance, result: _engine.Generation) -> None:
        index = utterance.text_index
        self._used[index] = self._used.get(index, 0) + len(result.codes)
        self._job.report.parts += 1

    def _allowance(self, utterance: Utterance) -> int | None:
        """What is left of the caller's cap, which is for a whole text."""
        cap = self._job.options.max_new_tokens
        return None if cap is None else cap - self._used.get(utterance.text_index, 0)

    def _next_group(self, waiting: deque[Utterance], size: int) -> list[Utterance]:
        group: list[Utterance] = []
        while waiting and len(group) < size:
            allowance = self._allowance(waiting[0])
            # Under a cap, a part's allowance is known only when the one before it is done.
            if allowance is not None and group and group[-1].text_index == waiting[0].text_index:
                break
            utterance = waiting.popleft()
            if allowance != 0:
                group.append(utterance)
        return group

    def _request(self, utterance: Utterance, attempt: int) -> ArRequest:
        # A short text's first attempt takes the seed itself, as model.ar would.
        first = utterance.place == (0,) and attempt == 0
        path = () if first else (SAMPLING_STREAM, attempt, *utterance.place)
        prompt = self._ar.prompt_ids(utterance.prompt)
        return ArRequest(prompt, self._job.seed_for(*path), self._allowance(utterance))

    def _fault(self, utterance: Utterance, result: _engine.Generation) -> str | None:
        seconds = len(result.codes) / CODE_RATE
        if not result.ended:
            capped = self._job.options.max_new_tokens is not None
            return None if capped else f"had not finished after {seconds:.0f} s"
        if seconds * FASTEST_SPEECH < speaking_seconds(utterance.prompt.text):
            return f"stopped after only {seconds:.1f} s"
        # A minimum that is itself too long has asked for whatever follows the words.
        if self._job.options.min_new_tokens / CODE_RATE < utterance.longest_seconds < seconds:
            return f"ran on for {seconds:.0f} s"
        return None

    def _settle(
        self, utterance: Utterance, result: _engine.Generation
    ) -> Iterator[tuple[Utterance, Codes]]:
        for attempt in range(1, ATTEMPTS):
            if not self._fault(utterance, result):
                break
            self._job.report.retries += 1
            (result,) = self._ar.run([self._request(utterance, attempt)], self._job)
        if fault := self._fault(utterance, result):
            yield from self.speak(_pieces(utterance, fault))
            return
        self._count(utterance, result)
        is_last = self._allowance(utterance) == 0
        yield replace(utterance, pause=0) if is_last else utterance, result.codes


def _pieces(utterance: Utterance, fault: str) -> list[Utterance]:
    prompt = utterance.prompt
    # Nothing tells which notes of a melody belong to which words.
    if prompt.prosody_codes is not None or speaking_seconds(prompt.text) < SHORTEST_TO_SPLIT:
        raise GenerationError(
            f"in {ATTEMPTS} attempts at {prompt.text[:60]!r}, the model {fault}: "
            "try another seed, wording or reference"
        )
    return [
        Utterance(
            replace(prompt, text=part.text), part.pause, (*utterance.place, i), utterance.text_index
        )
        for i, part in enumerate(halve(Part(prompt.text, utterance.pause)))
    ]
