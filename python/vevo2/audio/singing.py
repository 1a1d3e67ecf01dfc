"""Tells song from speech: a singer holds notes, and a speaker's pitch keeps gliding."""

import numpy as np

from vevo2.audio.envelope import Mask, around, runs, smoothed
from vevo2.audio.units import FRAME_RATE
from vevo2.common.arrays import Floats

NOTE_FRAMES, NOTE_SEMITONES = 9, 0.5
# Under vibrato only the mean of each cycle holds still. Speech can look so too, but not for long.
VIBRATO_FRAMES, LONG_NOTE_FRAMES, LONG_NOTE_SEMITONES = 9, 13, 0.8
DRAWL_FRAMES = 15  # one held vowel must not make a short sentence a song
# Nearer to speech than to song: a song out of key is useless, and unshifted speech is not.
SUNG_SECONDS = 0.07
LONGEST_COUNTED = FRAME_RATE  # so that one beep or drawl cannot outweigh a talk


def _held(semitones: Floats, cycle: int, frames: int, within: float) -> Mask:
    middles = np.ptp(around(smoothed(semitones, cycle), frames), axis=1) < within
    return smoothed(middles, frames + cycle - 1) > 0


def held_seconds(track: Floats) -> float:
    """How long an unbroken voiced stretch of an F0 track lasts, times the share of it in notes."""
    semitones = 12 * np.log2(np.pad(track, 1, constant_values=np.nan))
    stretches = np.diff(runs(np.isfinite(semitones))).ravel()
    if not len(stretches):
        return 0
    plain = _held(semitones, 1, NOTE_FRAMES, NOTE_SEMITONES)
    with_vibrato = _held(semitones, VIBRATO_FRAMES, LONG_NOTE_FRAMES, LONG_NOTE_SEMITONES)
    usual = np.average(stretches.clip(max=LONGEST_COUNTED), weights=stretches) / FRAME_RATE
    return float(usual * ((plain | with_vibrato).sum() - DRAWL_FRAMES) / stretches.sum())


def is_sung(track: Floats) -> bool:
    """Humming and playing count as singing."""
    return held_seconds(track) >= SUNG_SECONDS
