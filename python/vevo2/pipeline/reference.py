"""Gives a voice with no transcript its style, by listening to it."""

import logging
from collections.abc import Sequence

import numpy as np

from vevo2.audio import cutting
from vevo2.audio.envelope import frame_powers
from vevo2.audio.units import FRAME_RATE, WINDOW_SECONDS
from vevo2.common.arrays import Floats
from vevo2.common.report import Heard
from vevo2.errors import CheckpointError, InputError
from vevo2.pipeline.pipeline import Pipeline
from vevo2.pipeline.transcription import transcribe
from vevo2.runtime.job import Job
from vevo2.text.transcript import Word
from vevo2.voices.excerpts import Excerpt
from vevo2.voices.voice import Voice

SHORTEST, WANTED, LONGEST = 2, 5, 12  # seconds of a stretch
# Of words' probabilities. The model speaks any word that a transcript has wrongly.
LEAST_MEAN, LEAST_WORD = 0.7, 0.15
# Seconds around the time that Whisper gives, in which the pause between two words lies.
BEFORE_BOUNDARY, AFTER_BOUNDARY = 0.5, 0.1

log = logging.getLogger("vevo2")


def is_sure(words: Sequence[Word]) -> bool:
    shares = [word.probability for word in words]
    return bool(words) and float(np.mean(shares)) >= LEAST_MEAN and min(shares) >= LEAST_WORD


def best_run(words: Sequence[Word], opens: bool, closes: bool) -> tuple[int, int] | None:
    """Words [first, last). `opens` and `closes` tell whether the recording itself ends there."""
    breaks = [opens, *(word.ends_sentence for word in words[:-1]), closes]

    def merit(run: tuple[int, int]) -> tuple[int, bool, float]:
        first, last = run
        shares = [word.probability for word in words[first:last]]
        seconds = words[last - 1].end - words[first].start
        return breaks[first] + breaks[last], seconds >= WANTED, float(np.mean(shares)) + min(shares)

    usable = [
        (first, last)
        for first in range(len(words))
        for last in range(first + 1, len(words) + 1)
        if SHORTEST <= words[last - 1].end - words[first].start <= LONGEST - BEFORE_BOUNDARY
        and is_sure(words[first:last])
    ]
    return max(usable, key=merit, default=None)


def _pause_near(powers: Floats, seconds: float) -> int:
    first = max(0, round((seconds - BEFORE_BOUNDARY) * FRAME_RATE))
    last = round((seconds + AFTER_BOUNDARY) * FRAME_RATE)
    if last >= len(powers):
        return len(powers)
    return cutting.quietest(powers, first, last) if first else 0


def _clear_sentences(pipeline: Pipeline, excerpt: Excerpt, job: Job) -> Excerpt | None:
    words = transcribe(pipeline, excerpt.clip, job).words
    if (run := best_run(words, excerpt.start == 0, excerpt.is_last)) is None:
        return None
    powers, after = frame_powers(excerpt.clip.samples), words[run[1] - 1].end
    if run[1] == len(words):  # no later word's start takes in the pause
        after += BEFORE_BOUNDARY
    return excerpt.between(_pause_near(powers, words[run[0]].start), _pause_near(powers, after))


def _with_words(pipeline: Pipeline, excerpt: Excerpt, job: Job) -> Voice | None:
    """It is heard by itself, so that its words are just those that the cuts have left in it."""
    clip = cutting.trimmed(excerpt.clip)
    heard = transcribe(pipeline, clip, job, keep_codes=True)
    if not is_sure(heard.words):
        return None
    try:
        voice = Voice(clip, heard.text)
    except InputError:  # the words cannot be all that the clip says
        return None
    voice.heard = Heard(clip.name, excerpt.start, excerpt.end, heard.text)
    return voice


def _listen(pipeline: Pipeline, voice: Voice, job: Job) -> Voice:
    try:
        for excerpt in voice.excerpts:
            chosen = excerpt if excerpt.is_whole else _clear_sentences(pipeline, excerpt, job)
            if chosen and (found := _with_words(pipeline, chosen, job)):
                return found
        cause = "Whisper is unsure of its words"
    except CheckpointError as error:
        pipeline.voice_codes(voice, voice.timbre, job)  # with no Whisper at all, this raises
        cause = f"it cannot be transcribed ({error})"
    log.warning(
        "%s gives its timbre alone, since %s. Its transcript would add its style.",
        voice.clip.name,
        cause,
    )
    return voice.timbre_only()


def styled(pipeline: Pipeline, voice: Voice, job: Job) -> Voice:
    """The voice with its transcript if it can have one, and otherwise as a timbre alone."""
    if not voice.excerpts:
        return voice
    key = pipeline.listener_name
    if key not in voice.listened:
        voice.listened[key] = _listen(pipeline, voice, job)
    found = voice.listened[key]
    if found.heard and found.heard not in job.report.heard:
        job.report.heard.append(found.heard)
    return found


def required_style(pipeline: Pipeline, voice: Voice, job: Job) -> Voice:
    if (style := styled(pipeline, voice, job)).transcript is None:
        raise InputError(
            f"{style.clip.name} can give a style only with its transcript, which was neither "
            f"typed nor heard: give the words of a stretch of up to {WINDOW_SECONDS} s"
        )
    return style


def voice_and_style(
    pipeline: Pipeline, voice: Voice, style: Voice | None, job: Job
) -> tuple[Voice, Voice]:
    """For a task that takes the voice's own style, unless it is given another."""
    if style is not None:
        if job.controls["no_style"]:
            raise InputError("give a style or no_style, not both")
        return voice, required_style(pipeline, style, job)
    both = voice.timbre_only() if job.controls["no_style"] else styled(pipeline, voice, job)
    return both, both
