"""The parts of a recording that a voice keeps, until a model listens for the best stretch."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise

from vevo2.audio import cutting
from vevo2.audio.clip import Clip
from vevo2.audio.envelope import PAUSE_LEVEL, above, frame_powers
from vevo2.audio.reading import checked_clip
from vevo2.audio.units import FRAME_RATE, WINDOW_SECONDS
from vevo2.errors import InputError
from vevo2.options import check_range

MOST_EXCERPTS = 3  # each costs a pass of Whisper, but only if those before it were unclear
_TIME = r"\s*(?:(?:(\d+):)?(\d+):)?(\d+(?:[.,]\d+)?)\s*s?\s*"

Stretch = tuple[float, float] | str  # seconds, or as typed: "30-42" or "1:05-1:15.5"


@dataclass(frozen=True)
class Excerpt:
    clip: Clip
    start: float  # seconds into the recording
    end: float
    is_whole: bool  # to be used as it is, with no stretch chosen from it
    is_last: bool = True

    def between(self, first: int, last: int) -> "Excerpt":
        start, end = (round(self.start + at / FRAME_RATE, 2) for at in (first, last))
        return Excerpt(self.clip.between(first, last), start, end, is_whole=True)


def _seconds_of(stretch: object) -> tuple[float, float]:
    if isinstance(stretch, str) and (found := re.fullmatch(f"{_TIME}[-–]{_TIME}", stretch[:99])):
        parts = [float(part.replace(",", ".")) for part in found.groups("0")]
        start, end = (3600 * h + 60 * m + s for h, m, s in (parts[:3], parts[3:]))
        return start, end
    if isinstance(stretch, tuple | list) and len(stretch) == 2:
        return stretch[0], stretch[1]
    raise InputError(f"a stretch is a start and an end, such as 30-42, not {stretch!r:.40}")


def named_stretch(clip: Clip, stretch: Stretch) -> Excerpt:
    start, end = _seconds_of(stretch)
    check_range(f"the start of a stretch of {clip.name}", start, 0, round(clip.seconds, 1))
    check_range("the stretch's end", end, round(start + 0.1, 2), start + WINDOW_SECONDS)
    samples = clip.between(round(start * FRAME_RATE), round(end * FRAME_RATE)).samples
    own = checked_clip(samples.copy(), clip.name)
    return Excerpt(own, start, round(start + own.seconds, 2), is_whole=True)


def most_spoken(clip: Clip) -> list[Excerpt]:
    """The windows with the most sound in them, the fullest first."""
    powers = frame_powers(clip.samples)
    sounding = above(powers, PAUSE_LEVEL)
    spans = list(pairwise(cutting.cuts_at_pauses(powers, WINDOW_SECONDS * FRAME_RATE - 1)))
    spans.sort(key=lambda span: -sounding[span[0] : span[1]].sum())
    excerpts = []
    for first, last in spans[:MOST_EXCERPTS]:
        own = replace(clip, samples=clip.between(first, last).samples.copy())
        excerpts.append(
            Excerpt(own, first / FRAME_RATE, last / FRAME_RATE, False, last == clip.frames)
        )
    return excerpts
