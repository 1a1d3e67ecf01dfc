"""The steps that carry noise to a mel. docs/quality.md tells how they were chosen."""

import math
from dataclasses import dataclass
from itertools import pairwise

from vevo2._engine import FlowStep

UPSTREAM_STEPS = 32


@dataclass(frozen=True)
class Grid:
    """Times whose steps are short at the start, which settles a mel's outline, and at the end,
    which settles its fine detail."""

    steps: int
    even_share: float  # the rest follows a cosine
    early_bias: float

    def time(self, progress: float) -> float:
        u = math.pow(progress, self.early_bias)
        return self.even_share * u + (1 - self.even_share) * (1 - math.cos(math.pi * u)) / 2


GRIDS = {"default": Grid(11, 0.2, 1.4), "fast": Grid(6, 0.05, 1.3)}


def _trapezoid(times: list[float], guidance: float) -> list[FlowStep]:
    """Second order at one call a step: each Euler step is corrected by the next one's velocity."""
    sizes = [later - time for time, later in pairwise(times)]
    return [
        FlowStep(time, size + before / 2, -before / 2, guidance)
        for time, size, before in zip(times, sizes, [0, *sizes], strict=False)
    ]


def schedule(quality: str, steps: int | None = None, guidance: float = 1) -> list[FlowStep]:
    if quality == "upstream":
        count = steps or UPSTREAM_STEPS
        return [FlowStep((i + 0.5) / count, 1 / count, 0, guidance) for i in range(count)]
    grid = GRIDS[quality]
    count = steps or grid.steps
    return _trapezoid([grid.time(i / count) for i in range(count + 1)], guidance)
