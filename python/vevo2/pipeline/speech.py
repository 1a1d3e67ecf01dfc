"""Cuts a text of any length into parts, and joins their sound."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from vevo2.audio import cutting
from vevo2.audio.envelope import frame_powers
from vevo2.audio.level import speech_levelled
from vevo2.audio.units import CODE_RATE, HOP, SAMPLE_RATE, WINDOW_SECONDS
from vevo2.common.arrays import Codes, Floats
from vevo2.pipeline.pipeline import Pipeline
from vevo2.pipeline.utterances import Utterance
from vevo2.pipeline.verification import Verifier
from vevo2.runtime.job import Job
from vevo2.stages.flow import FlowPrompt
from vevo2.text.prompt import PromptParts
from vevo2.text.splitting import split_text
from vevo2.voices.voice import Voice

LONGEST_PART, SHORTEST_PART = 13.0, 5.0  # seconds, at an ordinary pace
SLOW_SPEAKER = 1.5  # times that length


def styled_prompt(
    pipeline: Pipeline, style: Voice | None, job: Job, shift: float = 0
) -> PromptParts:
    """A prompt that lacks only its text."""
    if style is None or style.transcript is None:
        return PromptParts("")
    pipeline.check_codebooks()
    if shift:
        codes = pipeline.content_style_codes(style.clip, job, shift)
    else:
        codes = pipeline.voice_codes(style, style.clip, job)
    return PromptParts("", style.transcript, codes)


def _part_seconds(pipeline: Pipeline, prompt: PromptParts) -> float:
    """What fits beside the reference, in the length of training clips and in the context."""
    by_training = (WINDOW_SECONDS - np.size(prompt.style_codes) / CODE_RATE) / SLOW_SPEAKER
    taken = len(pipeline.ar.prompt_ids(replace(prompt, text="a")))
    # A second takes its codes, and at worst as many tokens of text again.
    room = (pipeline.ar.context - taken) / (2 * CODE_RATE * SLOW_SPEAKER)
    return max(SHORTEST_PART, min(LONGEST_PART, by_training, room))


def plan(
    pipeline: Pipeline, texts: Sequence[str], style: Voice | None, job: Job
) -> list[Utterance]:
    prompt = styled_prompt(pipeline, style, job)
    limit = _part_seconds(pipeline, prompt)
    utterances = [
        Utterance(replace(prompt, text=part.text), part.pause, (i,), text_index)
        for text_index, text in enumerate(texts)
        for i, part in enumerate(split_text(text, limit))
    ]
    lasts = {utterance.text_index: i for i, utterance in enumerate(utterances)}
    for i in lasts.values():
        utterances[i] = replace(utterances[i], pause=0)
    job.planned_parts = len(utterances)
    return utterances


def render_parts(
    pipeline: Pipeline,
    spoken: Iterable[tuple[Utterance, Codes]],
    prompt: FlowPrompt,
    verifier: Verifier,
    job: Job,
) -> Iterator[Floats]:
    """One text's parts, each with its pause. The model's own silences give way to even ones."""

    def wave_of(index: int, pause: int, codes: Codes) -> Floats:
        wave = pipeline.wave(prompt, codes, job, index)
        first, last = cutting.sounding_span(frame_powers(wave))
        wave = wave[first * HOP if index else 0 : last * HOP if pause else None]
        return speech_levelled(cutting.faded(wave))

    written = 0
    for index, (utterance, codes) in enumerate(spoken):
        pause = round(utterance.pause * SAMPLE_RATE)
        wave = verifier.best_wave(utterance, codes, partial(wave_of, index, pause), written)
        written += len(wave) + pause
        yield np.pad(wave, (0, pause))
        job.part_done()
