"""Puts new stretches into a recording as it streams by, and leaves every other sample alone."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view

from vevo2.audio.joining import EDGE
from vevo2.audio.level import rms
from vevo2.audio.original import Original
from vevo2.audio.units import FRAME_RATE, SAMPLE_RATE
from vevo2.common.arrays import Floats

FADE_SECONDS = 0.015
CHUNK_SECONDS = 10
ROOM_FRAMES = 4  # of a pause, which are repeated as its room tone
MOST_ROOM = 4  # times its own power
ROOM_LEVEL = 10 ** (-25 / 10)  # of the loudest frame's power: any more is not a pause


@dataclass(frozen=True, eq=False)
class Patch:
    """Mono sound at 24 kHz, to stand in place of the seconds from `start` to `end`."""

    start: float
    end: float
    samples: Floats

    @property
    def seconds(self) -> float:
        """With no samples, what remains is the cross-fade between its two sides."""
        return len(self.samples) / SAMPLE_RATE or FADE_SECONDS


class _Tape:
    """Blocks of samples by channels, read forward to any sample."""

    def __init__(self, original: Original) -> None:
        self._blocks, self._chunk = original.blocks(), CHUNK_SECONDS * original.form.rate
        self._rest: Floats = np.empty((0, original.form.channels), np.float32)
        self._position = 0
        self.recent = deque[Floats](maxlen=3)  # what was read last

    def read(self, end: float) -> Floats:
        held, count = [self._rest], len(self._rest)
        while count < end - self._position and (block := next(self._blocks, None)) is not None:
            held.append(block)
            count += len(block)
        taken, self._rest = np.split(np.concatenate(held), [max(0, int(end) - self._position)])
        self._position += len(taken)
        if len(taken):
            self.recent.append(taken)
        return taken

    def chunks(self, end: float) -> Iterator[Floats]:
        while len(chunk := self.read(min(end, self._position + self._chunk))):
            yield chunk


def cross_faded(before: Floats, samples: Floats, after: Floats) -> Floats:
    """It begins as `before` does and ends as `after` does. All are samples by channels."""
    result = samples.copy()
    for own, old in (result, before), (result[::-1], after[::-1]):
        count = min(len(old), len(own))
        rise = np.sin(np.linspace(0, np.pi / 2, count, dtype=np.float32))[:, None] ** 2
        own[:count] = own[:count] * rise + old[:count] * (1 - rise)
    return result


def _balance(old: Floats, mono: Floats) -> Floats:
    """Each channel's gain and polarity, which give mono sound the place that `old` had."""
    spreads = old.std(axis=0, dtype=np.float64)
    if not (whole := rms(mono - mono.mean())):
        return np.ones(len(spreads), np.float32)
    signs = np.where(old.T @ old[:, spreads.argmax()] < 0, -1, 1)
    return np.asarray(signs * signs[0] * spreads / whole, np.float32)


def _with_room_tone(samples: Floats, near: Floats, rate: int) -> Floats:
    """Wherever it is quieter than the pauses of `near`, their own noise makes up the rest."""
    size = rate // FRAME_RATE

    def powers_of(sound: Floats) -> Floats:
        frames = sound[: len(sound) // size * size].reshape(-1, size, sound.shape[1])
        return np.asarray(frames.var(axis=1).mean(axis=1), np.float32)

    heard, own = powers_of(near), powers_of(samples)
    if len(heard) < ROOM_FRAMES or not len(own):
        return samples
    means = sliding_window_view(heard, ROOM_FRAMES).mean(axis=1)
    at = int(means.argmin())
    if not 0 < means[at] < ROOM_LEVEL * heard.max():
        return samples
    room = near[at * size : (at + ROOM_FRAMES) * size]
    room = np.pad(room - room.mean(axis=0), [(0, len(samples)), (0, 0)], "symmetric")
    # `near` ends where the stretch does, and a quiet sound may be dying away there.
    wanted, count = np.full_like(own, means[at]), min(EDGE, len(own))
    wanted[-count:] = powers_of(near[-count * size :]).clip(means[at], MOST_ROOM * means[at])
    lacking = np.sqrt((wanted - own).clip(0) / means[at])
    gains = np.interp(np.arange(len(samples)) / size - 0.5, range(len(own)), lacking)
    return np.asarray(samples + room[: len(samples)] * gains[:, None], np.float32)


def spliced(original: Original, patches: Iterable[Patch]) -> Iterator[Floats]:
    """Chunks of samples by channels. The patches are in order, and do not overlap."""
    tape, rate = _Tape(original), original.form.rate
    for patch in patches:
        start, end = round(patch.start * rate), round(patch.end * rate)
        fade = min(round(FADE_SECONDS * rate), (end - start) // 2)
        yield from tape.chunks(start)
        head = tape.read(min(end - fade, start + CHUNK_SECONDS * rate))
        for _ in tape.chunks(end - fade):
            pass
        tail = tape.read(end)
        if len(patch.samples):
            at = round(patch.start * SAMPLE_RATE)
            mono = original.clip.samples[at : at + -(-len(head) * SAMPLE_RATE // rate)]
            new = patch.samples
            new = new if rate == SAMPLE_RATE else soxr.resample(new, SAMPLE_RATE, rate)
            near = np.concatenate(tape.recent)
            new = _with_room_tone(new[:, None] * _balance(head, mono), near, rate)
            yield cross_faded(head[:fade], new, tail)
        else:
            yield cross_faded(head[:fade], tail, tail[:0])
    yield from tape.chunks(np.inf)
