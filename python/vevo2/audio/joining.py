"""Where new speech can take the place of old without being heard to. Positions are in frames."""

import numpy as np

from vevo2.audio.clip import Clip
from vevo2.audio.envelope import (
    PAUSE_LEVEL,
    above,
    frame_powers,
    loudest_phrase,
    runs,
    smoothed,
)
from vevo2.audio.level import PEAK_LIMIT, speech_rms
from vevo2.audio.mel import flow_mel
from vevo2.audio.units import FRAME_RATE, HOP
from vevo2.common.arrays import Floats

SHORTEST_PAUSE = 8  # longer than the closure of a stop consonant
LEVEL_REACH = 2 * FRAME_RATE
EDGE = 3  # just inside a join, where new sound follows the level of the old
MOST_CORRECTION = 3  # of the gain at a join
LONGEST_PERIOD = HOP // 2  # either way, for a voice of 50 Hz


def pauses_in(powers: Floats) -> list[tuple[int, int]]:
    """A room's noise is a pause too, if it is well under the voice. Any quiet end is one."""
    noise = min(3 * smoothed(powers, SHORTEST_PAUSE + 1).min(), loudest_phrase(powers) / 20)
    quiet = runs(~above(powers, PAUSE_LEVEL) | (powers < noise)).tolist()
    return [(a, b) for a, b in quiet if b - a >= SHORTEST_PAUSE or a == 0 or b == len(powers)]


def _warp(costs: Floats) -> list[int]:
    """The column of each row on the cheapest path, at between half and twice the pace."""
    rows, columns = costs.shape
    padded = np.pad(costs, [(0, 0), (2, 0)], constant_values=np.inf)
    totals = np.full((rows + 1, columns + 2), np.inf)
    totals[0] = 0  # it may begin anywhere
    moves = np.zeros((rows, columns), int)
    for row in range(rows):
        twice = totals[row - 1, 1:-1] + padded[row - 1, 2:] if row else np.full(columns, np.inf)
        ways = np.stack([totals[row, 1:-1], totals[row, :-2], twice])
        moves[row], totals[row + 1, 2:] = ways.argmin(axis=0), ways.min(axis=0) + costs[row]
    path, column = list[int](), int(totals[-1, 2:].argmin())
    while len(path) < rows:
        move = moves[rows - 1 - len(path), column]
        path += [column] * (2 if move == 2 else 1)
        column = max(0, column - (2 if move == 1 else 1))
    return path[::-1]


def meeting(old: Floats, new: Floats, within: int) -> tuple[int, int]:
    """`new` says all of `old` somewhere. Gives a frame of each where they are most alike.

    That of `old` is among its first `within`.
    """
    ours, theirs = flow_mel(old), flow_mel(new)
    costs = np.abs(ours[:, None] - theirs[None]).mean(axis=2)
    path = _warp(costs)
    # A join is least heard where both sounds agree, and are quiet.
    faults = smoothed(costs[np.arange(len(path)), path], 3) + ours.mean(axis=1) / 4
    best = EDGE + int(faults[EDGE:within].argmin())
    return best, path[best]


def in_phase(samples: Floats, at: int, wanted: Floats) -> int:
    """The sample near `at` from which the wave is most like `wanted`, so that neither cancels."""
    first = max(0, at - LONGEST_PERIOD)
    near = samples[first : at + LONGEST_PERIOD + len(wanted)]
    if not 0 < len(wanted) <= len(near):
        return at
    return first + int(np.correlate(near, wanted).argmax())


def _running_power(samples: Floats) -> Floats:
    """Around each sample, over a frame: long enough to hide a low voice's own period."""
    return np.asarray(np.convolve(samples**2, np.hanning(HOP), "same"), np.float32)


def at_level(samples: Floats, clip: Clip, first: int, last: int) -> Floats:
    """As loud as the speech around those frames, and at each end as the sound that was there."""
    sides = (clip.between(max(0, at - LEVEL_REACH), at + LEVEL_REACH) for at in (first, last))
    near = np.concatenate([side.samples for side in sides])
    if not (own := speech_rms(frame_powers(samples))):
        return samples
    peak = max(PEAK_LIMIT, float(np.abs(near).max())) / float(np.abs(samples).max())
    gain = min(speech_rms(frame_powers(near)) / own, peak)
    old = clip.samples[first * HOP : last * HOP]
    gains = np.full(len(samples), gain, np.float32)
    size = min(EDGE, len(old) // HOP, len(samples) // HOP // 4) * HOP
    for way in (1, -1) if size else ():
        wanted, found = (_running_power(each[::way][:size]) for each in (old, samples))
        edge = np.sqrt(wanted / (found + 1e-18)).clip(max=gain * MOST_CORRECTION)
        gains[::way][: 2 * size] = np.append(edge, np.linspace(edge[-1], gain, size))
    return samples * gains
