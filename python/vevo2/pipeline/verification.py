"""Listens to speech, to learn whether it says what was written."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vevo2.audio.clip import Clip
from vevo2.audio.units import SAMPLE_RATE
from vevo2.common.arrays import Codes, Floats
from vevo2.common.report import Difference, Mismatch
from vevo2.errors import CheckpointError
from vevo2.pipeline.pipeline import Pipeline
from vevo2.pipeline.transcription import transcribe
from vevo2.pipeline.utterances import Utterance, UtteranceDecoder
from vevo2.runtime.job import Job
from vevo2.text.comparison import differences, word_errors
from vevo2.voices.voice import Voice

RETAKES = 3


@dataclass(frozen=True, eq=False)
class Take:
    codes: Codes
    wave: Floats
    heard: str
    differences: list[Difference]


class Verifier:
    """Renders a request's parts and, if the request asks for it, keeps each one's best take."""

    def __init__(self, pipeline: Pipeline, decoder: UtteranceDecoder, job: Job) -> None:
        self._pipeline, self._decoder, self._job = pipeline, decoder, job
        self._is_on = job.controls["verify"]
        if self._is_on:  # a model that cannot listen says so before it speaks
            pipeline.whisper_decoder.load(job)

    def best_wave(
        self, utterance: Utterance, codes: Codes, render: Callable[[Codes], Floats], at: int
    ) -> Floats:
        """`at` is the sample of the result at which the part will start."""
        if not self._is_on:
            return render(codes)
        text = utterance.prompt.text

        def listen(codes: Codes) -> Take:
            wave = render(codes)
            heard = transcribe(self._pipeline, Clip(wave, "a part"), self._job).text
            return Take(codes, wave, heard, differences(text, heard))

        best = listen(codes)
        for number in range(RETAKES):
            if not best.differences:
                break
            again = self._decoder.retake(utterance, codes, number)
            if again is not None and not np.array_equal(again, best.codes):
                best = min(best, listen(again), key=lambda take: word_errors(take.differences))
        self._decoder.replace_take(utterance, codes, best.codes)
        if best.differences:
            start, end = (round(n / SAMPLE_RATE, 2) for n in (at, at + len(best.wave)))
            mismatch = Mismatch(start, end, text, best.heard, best.differences)
            self._job.report.mismatches.append(mismatch)
        return best.wave


def transcript_differences(pipeline: Pipeline, voice: Voice, job: Job) -> list[Difference] | None:
    """None if it has no transcript, or if the model cannot listen."""
    if voice.transcript is None:
        return None
    try:
        heard = transcribe(pipeline, voice.clip, job, keep_codes=True)
    except CheckpointError:
        return None
    return differences(voice.transcript, heard.text)
