"""The steps that carry noise to a mel."""

from vevo2._engine import FlowStep
from vevo2.options import FlowOptions


def schedule(options: FlowOptions) -> list[FlowStep]:
    count = options.steps or 32
    return [FlowStep((i + 0.5) / count, 1 / count, 0, options.guidance) for i in range(count)]
