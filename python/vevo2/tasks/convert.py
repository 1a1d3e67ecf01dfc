"""Speech or song in another voice. With the source's words, in another style as well."""

from collections.abc import Iterator

from vevo2.audio.clip import Clip
from vevo2.common.arrays import Floats
from vevo2.pipeline import conversion, melody
from vevo2.pipeline.melody import Score
from vevo2.pipeline.pipeline import Pipeline
from vevo2.pipeline.speech import checked_style
from vevo2.runtime.job import Job
from vevo2.voices.voice import Voice


def run(
    pipeline: Pipeline, job: Job, source: Clip, text: str | None, voice: Voice, style: Voice | None
) -> Iterator[Floats]:
    if text is None:
        return conversion.convert(pipeline, source, voice, job.controls["pitch_shift"], job)
    score = Score.of_own_words(text, source, job.controls["pitch_shift"], job.controls["duration"])
    return melody.render(pipeline, score, checked_style(style or voice), voice, job)
