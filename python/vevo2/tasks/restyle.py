"""A recording's words, melody and voice, in the style of another."""

from collections.abc import Iterator

from vevo2.audio.clip import Clip
from vevo2.common.arrays import Floats
from vevo2.pipeline import melody
from vevo2.pipeline.melody import Score
from vevo2.pipeline.pipeline import Pipeline
from vevo2.pipeline.speech import checked_style
from vevo2.runtime.job import Job
from vevo2.voices.voice import Voice


def run(pipeline: Pipeline, job: Job, source: Clip, text: str, style: Voice) -> Iterator[Floats]:
    shift = job.controls["pitch_shift"]
    if shift in ("auto", "voice"):
        shift = 0  # the melody is already the voice's own
    score = Score.of_own_words(text, source, shift, job.controls["duration"])
    return melody.render(pipeline, score, checked_style(style), Voice(source), job)
