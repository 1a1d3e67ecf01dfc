"""The words of a recording of any length, window by window."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from vevo2.audio import cutting
from vevo2.audio.alignment import token_boundaries
from vevo2.audio.clip import Clip
from vevo2.audio.envelope import PAUSE_LEVEL, SILENT_LEVEL, above, frame_powers, runs
from vevo2.audio.units import FRAME_RATE, WINDOW_SECONDS
from vevo2.common.arrays import Floats
from vevo2.pipeline.pipeline import Pipeline
from vevo2.runtime.job import Job
from vevo2.stages.whisper_decoder import Hypothesis
from vevo2.stages.whisper_search import NO_SPEECH, GreedySearch, Language, loop_length
from vevo2.text.transcript import Transcript, Word

WINDOWS_AT_ONCE = 4  # they share the reading of the weights, and each takes 150 MB in medium
SILENCE = 1e-9  # a power: -90 dB
LONG_PAUSE = FRAME_RATE  # a shorter one stays a part of the word beside it, as Whisper gives it
LEFT_OUT = 2 * FRAME_RATE  # a longer pause is not listened to
SHORTEST_SPLIT = 8 * FRAME_RATE  # of a window that loops, and is tried again in two
MOST_UNHEARD = 2 * FRAME_RATE  # of sound after the last word
DOUBTFUL, UNSURE, CLEARLY_BETTER = -0.6, -1.0, 0.3  # mean log probabilities
GUESS, STOCK_PHRASE = 0.3, 12  # a first token's probability; different tokens

Span = tuple[int, int]  # frames [first, last)


def is_invented(search: GreedySearch) -> bool:
    """Given noise or music, Whisper starts on a guess, and is then sure of a stock phrase."""
    if not search.tokens:
        return True
    is_guess = search.probabilities[0] < GUESS and len(set(search.tokens)) <= STOCK_PHRASE
    if not search.has_ended:
        return is_guess
    return search.no_speech > NO_SPEECH and (search.confidence < UNSURE or is_guess)


class Transcriber:
    def __init__(self, pipeline: Pipeline, clip: Clip, job: Job, language: str | None) -> None:
        self._pipeline, self._clip, self._job = pipeline, clip, job
        self._decoder = pipeline.whisper_decoder
        self._language = Language(self._decoder.special, language)
        self._words_by_language = Counter[str]()
        powers = frame_powers(clip.samples)
        self._sounding = kept = powers > SILENCE
        if kept.any():
            self._sounding = kept & above(powers, PAUSE_LEVEL)
            # Whisper would invent words in a long pause, and place real ones there.
            kept = cutting.without_long_pauses(powers, SILENT_LEVEL, LEFT_OUT, LEFT_OUT)
        self._frames = np.flatnonzero(kept)  # a span counts only these
        self._powers = powers[kept]

    def transcript(self, keep_codes: bool) -> Transcript:
        cuts = cutting.cuts_at_pauses(self._powers, WINDOW_SECONDS * FRAME_RATE - 1, slack=1 / 6)
        spans, words = list(pairwise(cuts)), list[Word]()
        is_whole = spans == [(0, self._clip.frames)]
        for at in range(0, len(spans), WINDOWS_AT_ONCE):
            words += self._listen(spans[at : at + WINDOWS_AT_ONCE], keep_codes and is_whole)
            self._job.notify("windows", min(at + WINDOWS_AT_ONCE, len(spans)), len(spans))
        counts = self._words_by_language
        language = max(counts, key=counts.__getitem__, default=self._language.named)
        return Transcript(tuple(words), language, self._clip.seconds)

    def _samples(self, span: Span) -> Floats:
        frames = self._frames[slice(*span)]
        pieces = np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1)
        return np.concatenate([self._clip.between(p[0], p[-1] + 1).samples for p in pieces])

    def _listen(self, spans: Sequence[Span], keep_codes: bool = False) -> Iterator[Word]:
        spans = [span for span in spans if (self._powers[slice(*span)] > SILENCE).any()]
        if not spans:
            return
        pipeline, job = self._pipeline, self._job
        states = [pipeline.whisper.encode(self._samples(s), job, whole_window=True) for s in spans]
        if keep_codes:
            pipeline.content_style_codes(self._clip, job, states=states[0])
        found = self._decoder.decode(states, self._language, job)
        for span, heard, hypothesis in zip(spans, states, found, strict=True):
            yield from self._settle(span, self._in_best_language(heard, hypothesis))

    def _in_best_language(self, states: Floats, first: Hypothesis) -> Hypothesis:
        """Whisper may take an accent for its language, and then translates, unsurely."""
        search = first.search
        if self._language.named or search.confidence > DOUBTFUL or is_invented(search):
            return first
        other = Language(self._decoder.special, search.runner_up)
        (second,) = self._decoder.decode([states], other, self._job)
        if (
            not second.search.has_ended
            or second.search.confidence < search.confidence + CLEARLY_BETTER
        ):
            return first
        self._language.corrections[search.language] = search.runner_up
        return second

    def _settle(self, span: Span, hypothesis: Hypothesis) -> Iterator[Word]:
        first, last = span
        if not hypothesis.search.has_ended and last - first >= SHORTEST_SPLIT:
            third = (last - first) // 3
            middle = cutting.quietest(self._powers, first + third, last - third)
            yield from self._listen([(first, middle), (middle, last)])
            return
        if is_invented(hypothesis.search):
            return
        words = self._words(span, hypothesis)
        self._words_by_language[hypothesis.search.language] += len(words)
        yield from words
        # Whisper sometimes ends at a pause, with more to come.
        rest = (
            int(np.searchsorted(self._frames, round(words[-1].end * FRAME_RATE)))
            if words
            else first
        )
        if rest > first and self._sounding[self._frames[rest:last]].sum() > MOST_UNHEARD:
            yield from self._listen([(rest, last)])

    def _words(self, span: Span, hypothesis: Hypothesis) -> list[Word]:
        search, (first, last) = hypothesis.search, span
        count = min(
            len(search.tokens) - loop_length(search.tokens), hypothesis.attention.shape[1] - 1
        )
        places = token_boundaries(hypothesis.attention[:, : count + 1, : last - first])
        ends = self._frames[first:][places].tolist()
        words = []
        for text, begin, end in self._decoder.tokenizer.words(search.tokens[:count]):
            probability = float(np.mean(search.probabilities[begin:end]))
            word = Word(text.strip(), 0, 0, probability, after_space=text[0].isspace())
            words.append(self._timed(word, ends[begin], ends[end]))
        return words

    def _timed(self, word: Word, first: int, last: int) -> Word:
        """Without a long pause at either end."""
        ahead = self._sounding[first : self._frames[-1] + 1]
        if (silent := int(ahead.argmax())) >= max(LONG_PAUSE, last - first):  # it lies in one
            first = last = first + silent
        start, end = first, last
        for begin, stop in runs(~self._sounding[first:last]).tolist():
            if stop - begin >= LONG_PAUSE and stop - begin < last - first:
                if begin < last - first - stop:
                    start = first + stop
                else:
                    end = min(end, first + begin)
        return replace(word, start=start / FRAME_RATE, end=max(start, end) / FRAME_RATE)


def transcribe(
    pipeline: Pipeline, clip: Clip, job: Job, language: str | None = None, keep_codes: bool = False
) -> Transcript:
    """With `keep_codes`, a clip of one window gets its codes from the same pass of the encoder."""
    return Transcriber(pipeline, clip, job, language).transcript(keep_codes)
