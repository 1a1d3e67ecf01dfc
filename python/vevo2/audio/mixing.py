"""Channels into one, without letting them cancel."""

from collections.abc import Iterable, Iterator

import numpy as np

from vevo2.common.arrays import Floats

OPPOSED = -0.7  # a correlation: averaging would lose 8 dB, and wide stereo stays far above it
TURN_SECONDS = 0.01


def _seconds_of(blocks: Iterable[Floats], rate: int) -> Iterator[Floats]:
    """The same samples in blocks of a second, so that how a file is packed makes no difference."""
    held: list[Floats] = []
    count = 0
    for block in blocks:
        held.append(block)
        count += len(block)
        while count >= rate:
            joined = np.concatenate(held) if len(held) > 1 else held[0]
            yield joined[:rate]
            held, count = [joined[rate:]], count - rate
    if count:
        yield np.concatenate(held)


def _polarities(rows: Floats, before: Floats) -> Floats:
    """-1 for a channel that opposes those before it. Where that is unclear, it stays as it was."""
    centred = rows - rows.mean(axis=1, keepdims=True)
    products, signs = (centred @ centred.T).astype(np.float64), before.copy()
    for channel in range(1, len(signs)):
        earlier = signs[:channel]
        shared = earlier @ products[channel, :channel]
        powers = earlier @ products[:channel, :channel] @ earlier * products[channel, channel]
        if shared > 0:
            signs[channel] = 1
        elif shared**2 > OPPOSED**2 * powers:
            signs[channel] = -1
    return signs


def mono(blocks: Iterable[Floats], channels: int, rate: int) -> Iterator[Floats]:
    """The average of blocks of samples by channels, a second at a time."""
    signs = np.ones(channels, np.float32)
    for index, block in enumerate(_seconds_of(blocks, rate)):
        rows = np.ascontiguousarray(block.T)  # numpy is slow along a short last axis
        with np.errstate(all="ignore"):  # samples that are not finite are refused later
            before, signs = signs, _polarities(rows, signs)
            mixed = (rows * signs[:, None]).mean(axis=0)
            if index and (before != signs).any():
                turn = block[: int(TURN_SECONDS * rate)]
                mixed[: len(turn)] = (turn * np.linspace(before, signs, len(turn))).mean(axis=1)
        yield mixed
