"""Measuring a clip's usual pitch, and shifting it."""

import math

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from vevo2.audio.envelope import above, frame_powers, without_knocks
from vevo2.audio.spectrum import inverse_stft, stft
from vevo2.audio.units import HOP, SAMPLE_RATE
from vevo2.common.arrays import Floats

LOWEST_HERTZ, HIGHEST_HERTZ = 50, 1100
SHORTEST_LAG, LONGEST_LAG = SAMPLE_RATE // HIGHEST_HERTZ, SAMPLE_RATE // LOWEST_HERTZ
COMPARED = 2 * HOP  # samples that are compared with their delayed selves
SPAN = COMPARED + LONGEST_LAG
VOICED_BELOW = 0.35  # YIN's measure of aperiodicity
VOICED_POWER = 3e-3  # of the loudest frame's
STEADY_OCTAVES = 1 / 6
BLOCK_FRAMES = 500


def _yin(frames: Floats) -> Floats:
    """Hertz for each row, or NaN: de Cheveigné and Kawahara's YIN."""
    spectrum = np.fft.rfft(frames) * np.fft.rfft(frames[:, :COMPARED], SPAN).conj()
    products = np.fft.irfft(spectrum)[:, : LONGEST_LAG + 1]
    squares = np.cumsum(np.pad(frames**2, ((0, 0), (1, 0))), axis=1)
    energies = squares[:, COMPARED:] - squares[:, : LONGEST_LAG + 1]
    distances = (energies[:, :1] + energies - 2 * products).clip(1e-12)
    lags = np.arange(LONGEST_LAG + 1, dtype=np.float32)
    scores = distances * lags / np.cumsum(distances, axis=1)

    lower, at, higher = (scores[:, SHORTEST_LAG + i : LONGEST_LAG + i] for i in (-1, 0, 1))
    dips = np.where((at < lower) & (at <= higher), at, np.inf)
    deepest = dips.min(axis=1)
    # A multiple of the period dips as deep as the period, so take the first dip that comes near.
    chosen = np.arange(len(frames)), (dips <= deepest[:, None] + 0.1).argmax(axis=1)
    curvature = (lower + higher - 2 * at)[chosen].clip(1e-12)
    period = SHORTEST_LAG + chosen[1] + ((lower - higher)[chosen] / (2 * curvature)).clip(-1, 1)
    return np.where(deepest < VOICED_BELOW, SAMPLE_RATE / period, np.nan).astype(np.float32)


def f0_track(samples: Floats) -> Floats:
    """Hertz for each frame from the second on, and NaN where it is not voiced."""
    if len(samples) < SPAN:
        return np.empty(0, np.float32)
    frames = sliding_window_view(samples, SPAN)[::HOP]
    starts = range(0, len(frames), BLOCK_FRAMES)
    hertz = np.concatenate([_yin(frames[start : start + BLOCK_FRAMES]) for start in starts])
    # A voice holds its pitch for more than one frame; a chance likeness in noise does not.
    held = np.pad(np.abs(np.diff(np.log2(hertz))) < STEADY_OCTAVES, 1)
    loud = above(frame_powers(samples), VOICED_POWER)[1 : len(hertz) + 1]
    return np.where((held[:-1] | held[1:]) & loud, hertz, np.nan)


def median_f0(samples: Floats, track: Floats | None = None) -> float | None:
    """With unvoiced frames filled in linearly, as upstream does. None if nothing is voiced."""
    hertz = f0_track(samples) if track is None else track
    voiced = np.flatnonzero(np.isfinite(hertz))
    if not len(voiced):
        return None
    powers = without_knocks(frame_powers(samples))[1:]
    # One stray frame of hiss or mains hum would be spread over the whole pause beside it.
    usual = np.quantile(hertz[voiced], 0.5, weights=powers[voiced] ** 0.5, method="inverted_cdf")
    voiced = voiced[np.abs(np.log2(hertz[voiced] / usual)) < 1]
    return float(np.median(np.interp(np.arange(len(hertz)), voiced, hertz[voiced])))


def semitones_between(source: float | None, voice: float | None) -> int:
    """The shift that moves one median F0 to another, less whole octaves where it is past one."""
    if source is None or voice is None:
        return 0
    shift = round(12 * math.log2(voice / source))
    return shift if abs(shift) <= 12 else int(math.fmod(shift, 12))


def shifted(samples: Floats, semitones: float) -> Floats:
    """A phase vocoder and a resampling, with the sizes that training used (librosa's)."""
    if not semitones:
        return samples
    size, hop = 2048, 512
    speed = 2 ** (-semitones / 12)
    spectrum = stft(samples, size, hop, size // 2, "constant")
    times = np.arange(0, len(spectrum), speed)
    spectrum = np.pad(spectrum, ((0, 2), (0, 0)))
    magnitudes, phases = np.abs(spectrum), np.angle(spectrum)
    before, share = times.astype(int), (times % 1).astype(np.float32)[:, None]
    magnitude = (1 - share) * magnitudes[before] + share * magnitudes[before + 1]
    # The hop stays the same, so each output frame turns by as much as its input frames did.
    expected = np.linspace(0, np.pi * hop, size // 2 + 1)
    excess = (phases[before + 1] - phases[before]) - expected
    turns = expected + (excess - 2 * np.pi * np.round(excess / (2 * np.pi)))
    # librosa adds the unwrapped turns up in f32. That rounding moves the chroma by 1%: keep it.
    phase = np.empty_like(magnitude)
    phase[0] = phases[0]
    for i in range(1, len(phase)):
        phase[i] = phase[i - 1] + turns[i - 1]
    slowed = inverse_stft(magnitude, phase, hop)[size // 2 :][: round(len(samples) / speed)]
    result = soxr.resample(slowed, SAMPLE_RATE / speed, SAMPLE_RATE, "HQ")[: len(samples)]
    return np.asarray(np.pad(result, (0, len(samples) - len(result))), np.float32)
