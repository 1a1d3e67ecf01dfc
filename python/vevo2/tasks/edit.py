"""A recording with other words, in its own voice and melody."""

from collections.abc import Iterator

from vevo2.audio.clip import Clip
from vevo2.audio.units import WINDOW_SECONDS
from vevo2.common.arrays import Floats
from vevo2.errors import AudioError
from vevo2.pipeline import melody
from vevo2.pipeline.melody import Score
from vevo2.pipeline.pipeline import Pipeline
from vevo2.runtime.job import Job
from vevo2.voices.voice import Voice


def run(
    pipeline: Pipeline, job: Job, source: Clip, source_text: str, text: str
) -> Iterator[Floats]:
    if source.seconds > WINDOW_SECONDS:
        raise AudioError(
            f"{source.name} lasts {source.seconds:.0f} s, and an edit takes {WINDOW_SECONDS} s "
            "at most: cut out the passage to change"
        )
    voice = Voice(source, source_text)
    score = Score(text, source, "off", job.controls["duration"])
    return melody.render(pipeline, score, voice, voice, job)
