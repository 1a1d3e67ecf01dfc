"""Words that follow a recording's melody, line by line."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from vevo2.audio import cutting
from vevo2.audio.clip import Clip
from vevo2.audio.envelope import frame_powers, without_knocks
from vevo2.audio.level import TARGET_RMS, gain_for, speech_levelled, speech_rms
from vevo2.audio.reading import SHORTEST_SECONDS
from vevo2.audio.units import FRAME_RATE, HOP, SAMPLE_RATE, WINDOW_SECONDS
from vevo2.common.arrays import Codes, Floats
from vevo2.common.report import Heard
from vevo2.errors import InputError
from vevo2.options import PitchShift, check_range
from vevo2.pipeline.pipeline import Pipeline, shift_toward
from vevo2.pipeline.speech import styled_prompt
from vevo2.pipeline.transcription import transcribe
from vevo2.pipeline.utterances import Utterance, UtteranceDecoder
from vevo2.pipeline.verification import Verifier
from vevo2.runtime.job import Job
from vevo2.text.cleaning import clean
from vevo2.text.lyrics import TimedLine, timed_lines
from vevo2.text.splitting import speaking_seconds
from vevo2.text.transcript import text_of
from vevo2.voices.voice import Voice, check_fit

SHORTEST_LINE = 1.0  # seconds, of those that are cut from a transcript
MOST_STRETCH = 4
LONGEST_WORDS = 1.5 * WINDOW_SECONDS  # at an ordinary pace; a fast talker fits this in a window


@dataclass(frozen=True)
class Line:
    text: str
    melody: Clip
    start: int  # in the melody's frames


class Score:
    """Words set to a melody, checked before any model is loaded."""

    def __init__(
        self,
        text: str | list[TimedLine],
        melody: Clip,
        pitch_shift: PitchShift,
        duration: float | None,
    ) -> None:
        self.melody, self.pitch_shift, self.stretch = melody, pitch_shift, 1.0
        if duration is not None:
            shortest, longest = melody.seconds / MOST_STRETCH, melody.seconds * MOST_STRETCH
            check_range("duration", duration, round(shortest, 2), round(longest, 2))
            self.stretch = duration / melody.seconds
        timed = timed_lines(text) if isinstance(text, str) else text
        self.is_timed = timed is not None
        self.lines = [self._cut(x) for x in timed] if timed else [Line(clean(str(text)), melody, 0)]
        for line in self.lines:
            self._check_length(line)

    def levels(self) -> list[float]:
        """Each line's RMS: as loud beside the others as its melody is."""
        if len(self.lines) == 1:
            return [TARGET_RMS]
        powers = [frame_powers(line.melody.samples) for line in self.lines]
        gain = gain_for(np.concatenate(powers))
        return [speech_rms(without_knocks(line) * gain) for line in powers]

    def _cut(self, line: TimedLine) -> Line:
        first = round(line.start * FRAME_RATE)
        last = self.melody.frames if line.end is None else round(line.end * FRAME_RATE)
        clip = self.melody.between(first, last)
        powers = frame_powers(clip.samples)
        if clip.seconds < SHORTEST_SECONDS or not powers.any():
            raise InputError(
                f"the line {line.text[:60]!r} starts at {line.start:.1f} s, and {self.melody.name} "
                f"({self.melody.seconds:.1f} s) has no melody for it there"
            )
        start, end = cutting.sounding_span(powers)
        return Line(line.text, clip.between(start, end), first + start)

    def _check_length(self, line: Line) -> None:
        seconds = line.melody.seconds * self.stretch
        if seconds <= WINDOW_SECONDS and speaking_seconds(line.text) <= LONGEST_WORDS:
            return
        subject = "the words" if seconds <= WINDOW_SECONDS else f"{seconds:.0f} s of melody"
        if self.is_timed:
            advice = f"split the line {line.text[:60]!r}, or mark where it ends"
        else:
            advice = "give timed lyrics (LRC or SRT), which are sung line by line"
        raise InputError(f"{subject} will not fit one pass of {WINDOW_SECONDS} s: {advice}")


def score_of_source(
    pipeline: Pipeline, source: Clip, text: str | None, pitch_shift: PitchShift, job: Job
) -> Score:
    """A recording with its own words, which are heard in it if they were not typed."""
    duration = job.controls["duration"]
    if text is not None:
        score = Score(text, source, pitch_shift, duration)
        if not score.is_timed:
            check_fit(text, source)
        return score
    heard = transcribe(pipeline, source, job)
    if not heard.words:
        raise InputError(f"no words were heard in {source.name}: give its text")
    job.report.heard.append(Heard(source.name, 0, round(source.seconds, 2), heard.text))
    if max(source.seconds, duration or 0) <= WINDOW_SECONDS:
        return Score(heard.text, source, pitch_shift, duration)
    lines = [
        TimedLine(text=text_of(c), start=c[0].start, end=c[-1].end)
        for c in heard.cues(SHORTEST_LINE)
    ]
    return Score(lines, source, pitch_shift, duration)


def plan(
    pipeline: Pipeline, score: Score, style: Voice | None, voice: Voice | None, job: Job
) -> list[Utterance]:
    """With a voice, the melody and the style are each shifted toward it."""
    report = job.report
    pipeline.check_prosody_codebook()
    if style is not None and style.transcript is None:
        style = None
    if voice is not None:
        report.pitch_shift, report.pitch_rule = shift_toward(
            voice, score.melody, score.pitch_shift, job
        )
        if style is not None and score.pitch_shift != "off":
            # A style's key is not heard in the result, so even a sung one moves.
            report.style_pitch_shift, _ = shift_toward(voice, style.clip, "voice", job)
    prompt = styled_prompt(pipeline, style, job, report.style_pitch_shift)
    lead = [pipeline.prosody_codes(style.clip, job, report.style_pitch_shift)] if style else []
    utterances = []
    for index, line in enumerate(score.lines):
        own = pipeline.prosody_codes(line.melody, job, report.pitch_shift, score.stretch)
        sung = replace(prompt, text=line.text, prosody_codes=np.concatenate([*lead, own]))
        seconds = line.melody.seconds * score.stretch
        utterances.append(Utterance(sung, 0, (index,), melody_seconds=seconds))
    job.planned_parts = len(utterances)
    return utterances


def render(
    pipeline: Pipeline, score: Score, style: Voice, voice: Voice, job: Job
) -> Iterator[Floats]:
    """Each line starts at its time or, rather than cut off the line before it, just after that."""
    prompt = pipeline.flow_prompt(voice, job)
    written, levels = 0, score.levels()
    decoder = UtteranceDecoder(pipeline.ar, job)
    verifier = Verifier(pipeline, decoder, job)

    def wave_of(index: int, codes: Codes) -> Floats:
        wave = pipeline.wave(prompt, codes, job, index)
        if score.is_timed:
            first, last = cutting.sounding_span(frame_powers(wave))
            wave = wave[first * HOP : last * HOP]
        return speech_levelled(cutting.faded(wave), levels[index])

    sung = decoder.speak(plan(pipeline, score, style, voice, job))
    for index, (utterance, codes) in enumerate(sung):
        rest = max(0, round(score.lines[index].start * HOP * score.stretch) - written)
        wave = verifier.best_wave(utterance, codes, partial(wave_of, index), written + rest)
        written += rest + len(wave)
        yield np.pad(wave, (rest, 0))
        job.part_done()
    rest = round(score.melody.seconds * score.stretch * SAMPLE_RATE) - written
    if score.is_timed and rest > 0:
        yield np.zeros(rest, np.float32)
