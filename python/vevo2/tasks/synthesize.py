"""Speech from a text of any length."""

from collections.abc import Iterator, Sequence
from itertools import chain

from vevo2.common.arrays import Floats
from vevo2.pipeline import speech
from vevo2.pipeline.pipeline import Pipeline
from vevo2.pipeline.reference import voice_and_style
from vevo2.pipeline.utterances import UtteranceDecoder, by_text
from vevo2.pipeline.verification import Verifier
from vevo2.runtime.job import Job
from vevo2.voices.voice import Voice


def run(
    pipeline: Pipeline, job: Job, text: str, voice: Voice, style: Voice | None
) -> Iterator[Floats]:
    """The first part is decoded alone, so that its sound comes early."""
    texts = run_each(pipeline, job, [text], voice, style, first_alone=True)
    return chain.from_iterable(texts)


def run_each(
    pipeline: Pipeline,
    job: Job,
    texts: Sequence[str],
    voice: Voice,
    style: Voice | None,
    first_alone: bool = False,
) -> Iterator[Iterator[Floats]]:
    """Each text's chunks. The texts' parts are decoded together."""
    voice, style = voice_and_style(pipeline, voice, style, job)
    prompt = pipeline.flow_prompt(voice, job)
    utterances = speech.plan(pipeline, texts, style, job)
    decoder = UtteranceDecoder(pipeline.ar, job)
    verifier = Verifier(pipeline, decoder, job)
    for parts in by_text(decoder.speak(utterances, first_alone)):
        yield speech.render_parts(pipeline, parts, prompt, verifier, job)
