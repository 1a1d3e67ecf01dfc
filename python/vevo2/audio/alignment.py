"""When each token was said, from where Whisper's alignment heads looked."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from vevo2.common.arrays import Floats

MEDIAN_FRAMES = 7


def _affinities(attention: Floats) -> Floats:
    """[tokens, frames]: how much more each token looked at a frame than the other tokens did."""
    scores = (attention - attention.mean(axis=1, keepdims=True)) / (
        attention.std(axis=1, keepdims=True) + 1e-30
    )
    padded = np.pad(scores, [(0, 0), (0, 0), (MEDIAN_FRAMES // 2,) * 2], "reflect")
    medians = np.sort(sliding_window_view(padded, MEDIAN_FRAMES, -1))[..., MEDIAN_FRAMES // 2]
    return np.asarray(medians.mean(axis=0), np.float32)


def token_boundaries(attention: Floats) -> list[int]:
    """The frame where each token begins, and that where the last one ends.

    They are transformers' own, which leaves out the first step. There the first token always has
    no length, so its end comes from a path that has that step.
    """
    _, *later = _row_starts(attention[:, 1:])
    return [0, min([_row_starts(attention)[1], *later]), *later]


def _row_starts(attention: Floats) -> list[int]:
    """The frame where each row begins on the best monotonic path, by dynamic time warping."""
    costs = -_affinities(attention).astype(np.float64)
    sums = np.cumsum(costs, axis=1)
    above = np.full(costs.shape[1], np.inf)
    entries = []  # for each row and frame: the best path that enters the row there, less its sums
    for row, own in enumerate(sums):
        diagonal = np.r_[np.inf if row else 0, above[:-1]]
        entry = np.minimum(above, diagonal) - own + costs[row]
        entries.append((entry, diagonal < above))
        above = own + np.minimum.accumulate(entry)
    frames, last = [], costs.shape[1] - 1
    for entry, is_diagonal in reversed(entries):
        frames.append(first := int(entry[: last + 1].argmin()))
        last = first - int(is_diagonal[first])
    return frames[::-1]
