"""A solver's error where the flow is known exactly: on Gaussian data with a real mel's spectrum.

It shows what a small model cannot, since real mels have more fine detail than any that it makes.
"""

from collections.abc import Iterable

import numpy as np
from scipy.fft import dctn

from vevo2.audio.mel import flow_mel
from vevo2.common.arrays import Floats
from vevo2.stages.schedule import schedule


def stddevs_of(recordings: Iterable[Floats]) -> np.ndarray:
    """The sizes of the 2-D DCT of each one's mel, less each band's mean."""
    mels = (flow_mel(samples).astype(np.float64) for samples in recordings)
    return np.concatenate([np.abs(dctn(m - m.mean(axis=0), norm="ortho")).ravel() for m in mels])


def solved(stddev: np.ndarray | float, quality: str, steps: int | None = None) -> np.ndarray:
    """What unit noise becomes. The exact result is the standard deviation."""
    x, previous, variance = np.ones_like(stddev), 0, np.square(stddev)
    for step in schedule(quality, steps):
        t = step.time
        velocity = x * (t * variance - (1 - t)) / ((1 - t) ** 2 + t**2 * variance)
        x, previous = x + step.size * velocity + step.carry * previous, velocity
    return x


def distance(stddevs: np.ndarray, quality: str, steps: int | None = None) -> float:
    return float(
        np.linalg.norm(solved(stddevs, quality, steps) - stddevs) / np.linalg.norm(stddevs)
    )


def detail_kept(quality: str, stddev: float = 0.1) -> float:
    return float(solved(stddev, quality) / stddev)
