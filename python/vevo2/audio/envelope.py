"""A sound's power frame by frame, and which of its frames are sound and which are pause."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vevo2.audio.units import HOP
from vevo2.common.arrays import Floats

# Of the power of the voice's loudest frame.
PAUSE_LEVEL = 10 ** (-35 / 10)
EDGE_LEVEL = 10 ** (-45 / 10)  # low enough to keep a breathy first or last sound
SILENT_LEVEL = 10 ** (-60 / 10)

PHRASE_FRAMES = 60  # a knock has died away in under half of this
CREST = 20  # a voice's loudest frame, over the median of its phrase

Mask = NDArray[np.bool_]


def frame_powers(samples: Floats) -> Floats:
    frames = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    powers = np.einsum("ft,ft->f", frames, frames) / HOP - frames.mean(axis=1) ** 2
    return np.asarray(powers.clip(0), np.float32)


def around(values: NDArray[np.generic], frames: int) -> Floats:
    """A row for each value: the odd number of `frames` that it is the middle of."""
    return sliding_window_view(np.pad(values.astype(np.float32), frames // 2, "edge"), frames)


def smoothed(values: NDArray[np.generic], frames: int) -> Floats:
    return np.asarray(around(values, frames).mean(axis=1), np.float32)


def runs(mask: Mask) -> NDArray[np.intp]:
    """A row [first, last) for each unbroken run."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def loudest_phrase(powers: Floats) -> float:
    """Its median power, which neither a knock nor the length of the pauses can move."""
    noise = max(10 * np.quantile(powers, 0.05), SILENT_LEVEL * powers.max())
    sounding = powers[powers > noise] if (powers > noise).any() else powers
    phrases = sliding_window_view(sounding, min(PHRASE_FRAMES, len(sounding)))
    return float(np.median(phrases[:: PHRASE_FRAMES // 6], axis=1).max())


def without_knocks(powers: Floats) -> Floats:
    """With no frame louder than the voice gets."""
    return powers.clip(max=CREST * loudest_phrase(powers))


def above(powers: Floats, level: float) -> Mask:
    """For a recording, whose loudest frame may not be the voice's."""
    return np.asarray(powers >= level * without_knocks(powers).max())
