"""Sound on its way into the model."""

from dataclasses import dataclass, replace
from functools import cached_property

import xxhash

from vevo2.audio.units import HOP, SAMPLE_RATE
from vevo2.common.arrays import Floats


@dataclass(frozen=True, eq=False)
class Clip:
    samples: Floats  # mono, at 24 kHz
    name: str  # for messages
    is_trimmed: bool = False  # a second trim might cut more, and so lose a voice its codes

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE

    @property
    def frames(self) -> int:
        return len(self.samples) // HOP

    @cached_property
    def digest(self) -> str:
        return xxhash.xxh3_128_hexdigest(self.samples.data)

    def between(self, first: int, last: int) -> "Clip":
        """Frames [first, last). The last frame comes with the odd samples after it."""
        end = last * HOP if last < self.frames else None
        return replace(self, samples=self.samples[first * HOP : end])
