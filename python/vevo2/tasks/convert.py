"""Speech or song in another voice. With the source's words, in another style as well."""

from collections.abc import Iterator

from vevo2.audio.clip import Clip
from vevo2.common.arrays import Floats
from vevo2.pipeline import conversion, melody
from vevo2.pipeline.pipeline import Pipeline
from vevo2.pipeline.reference import required_style
from vevo2.runtime.job import Job
from vevo2.voices.voice import Voice


def run(
    pipeline: Pipeline, job: Job, source: Clip, text: str | None, voice: Voice, style: Voice | None
) -> Iterator[Floats]:
    shift = job.controls["pitch_shift"]
    if text is None and style is None and not job.controls["restyle"]:
        return conversion.convert(pipeline, source, voice, shift, job)
    score = melody.score_of_source(pipeline, source, text, shift, job)
    manner = required_style(pipeline, style or voice, job)
    return melody.render(pipeline, score, manner, voice if style else manner, job)
