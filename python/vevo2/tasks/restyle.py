"""A recording's words, melody and voice, in the style of another."""

from collections.abc import Iterator

from vevo2.audio.clip import Clip
from vevo2.common.arrays import Floats
from vevo2.pipeline import melody
from vevo2.pipeline.pipeline import Pipeline
from vevo2.pipeline.reference import required_style
from vevo2.runtime.job import Job
from vevo2.voices.voice import Voice


def run(
    pipeline: Pipeline, job: Job, source: Clip, text: str | None, style: Voice
) -> Iterator[Floats]:
    shift = job.controls["pitch_shift"]
    if shift in ("auto", "voice"):
        shift = 0  # the melody is already the voice's own
    score = melody.score_of_source(pipeline, source, text, shift, job)
    manner = required_style(pipeline, style, job)
    return melody.render(pipeline, score, manner, Voice(source, False), job)
