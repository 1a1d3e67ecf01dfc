"""Finding pauses, cutting at them and joining without clicks. Positions are in frames."""

import numpy as np
from numpy.typing import NDArray

from vevo2.arrays import Floats
from vevo2.audio.clip import Clip
from vevo2.audio.units import FRAME_RATE, FRAMES_PER_CODE, HOP

PAUSE_LEVEL = 10 ** (-35 / 10)  # of the loudest frame's power
SILENT_LEVEL = 10 ** (-60 / 10)
EDGE_LEVEL = 10 ** (-45 / 10)  # low enough to keep a breathy first or last sound
PAUSE_FRAMES = 11  # longer than the closure of a stop consonant
SHORTEST_WINDOW = 2 * FRAME_RATE
FADE_SAMPLES = HOP // 2


def frame_powers(samples: Floats) -> Floats:
    frames = samples[: len(samples) // HOP * HOP].reshape(-1, HOP)
    powers = np.einsum("ft,ft->f", frames, frames) / HOP - frames.mean(axis=1) ** 2
    return np.asarray(powers.clip(0), np.float32)


def _smoothed(values: NDArray[np.generic], frames: int) -> Floats:
    padded = np.pad(values.astype(np.float32), frames // 2, "edge")
    return np.convolve(padded, np.full(frames, 1 / frames, np.float32), "valid")


def _above(powers: Floats, level: float) -> NDArray[np.bool_]:
    return np.asarray(powers >= level * powers.max(initial=0))


def sounding_seconds(clip: Clip) -> float:
    return float(_above(frame_powers(clip.samples), PAUSE_LEVEL).sum() / FRAME_RATE)


def silence_gate(powers: Floats) -> Floats:
    """A gain for each frame: 0 in silence, 1 from 100 ms before a sound to 100 ms after."""
    return (_smoothed(_above(powers, SILENT_LEVEL), PAUSE_FRAMES) > 0).astype(np.float32)


def sounding_span(powers: Floats) -> tuple[int, int]:
    """The frames from the first sound to the last, with a small margin."""
    sounding = np.flatnonzero(_smoothed(_above(powers, EDGE_LEVEL), 5))
    return (int(sounding[0]), int(sounding[-1]) + 1) if len(sounding) else (0, len(powers))


def _quietest(powers: Floats, first: int, last: int) -> int:
    """The code boundary in [first, last] that is deepest in a pause; of equals, the latest."""
    places = np.arange(last - last % FRAMES_PER_CODE, first - 1, -FRAMES_PER_CODE)
    start = max(0, first - PAUSE_FRAMES)
    around = _smoothed(powers[start : last + PAUSE_FRAMES], PAUSE_FRAMES)
    return int(places[around[places - start].argmin()])


def cuts_at_pauses(powers: Floats, longest: int) -> list[int]:
    """From 0 to the end, at most `longest` apart. With no pause, a cut takes the quietest place."""
    cuts = [0]
    while len(powers) - cuts[-1] > longest:
        last = min(cuts[-1] + longest, len(powers) - SHORTEST_WINDOW)
        cuts.append(_quietest(powers, last - longest // 3, last))
    return [*cuts, len(powers)]


def best_stretch(clip: Clip, longest: int) -> Clip:
    """The stretch of at most `longest` frames with the most sound in it, from pause to pause."""
    if clip.frames <= longest:
        return clip
    powers = frame_powers(clip.samples)
    # A bang or a shout must not make all ordinary speech count as a pause.
    usual = np.quantile(powers[_above(powers, SILENT_LEVEL)], 0.9)
    counts = np.concatenate([[0], np.cumsum(powers > usual / 100)])
    start = int((counts[longest:] - counts[:-longest]).argmax())
    end, slack = start + longest, longest // 5
    first = _quietest(powers, start, start + slack) if start else 0
    return clip.between(first, _quietest(powers, end - slack, end - 1))


def faded(samples: Floats) -> Floats:
    """With ends that reach zero, so that silence can stand beside them."""
    count = min(FADE_SAMPLES, len(samples) // 2)
    ramp = np.linspace(0, 1, count, endpoint=False, dtype=np.float32)
    result = samples.copy()
    result[:count] *= ramp
    result[len(result) - count :] *= ramp[::-1]
    return result
