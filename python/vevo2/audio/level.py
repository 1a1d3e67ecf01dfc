"""How loud a result is."""

import numpy as np

from vevo2.arrays import Floats

TARGET_RMS = 10 ** (-25 / 20)
PEAK_LIMIT = 10 ** (-1 / 20)  # leaves room for a lossy encoder's overshoot


def rms(samples: Floats) -> float:
    return float(np.sqrt(np.einsum("i,i", samples, samples, dtype=np.float64) / len(samples)))


def levelled(samples: Floats, target: float = TARGET_RMS) -> Floats:
    """At the target RMS, or as near as the peak allows."""
    peak = float(np.abs(samples).max(initial=0))
    if peak < 1e-10:
        return samples
    return samples * np.float32(min(target / rms(samples), PEAK_LIMIT / peak))
