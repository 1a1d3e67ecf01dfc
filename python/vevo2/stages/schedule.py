"""The steps that carry noise to a mel. docs/quality.md tells how the fast ones were chosen."""

from vevo2._engine import FlowStep
from vevo2.options import FlowOptions

DEFAULT_STEPS, FAST_STEPS = 32, 8
GRID_POWER = 1.3  # shorter steps early, where the path bends most
GUIDED_SPAN = 1 / 8, 5 / 8  # of the steps; outside it guidance changes little
EXTRAPOLATION = 0.5  # of a second-order Adams-Bashforth step's correction


def _uniform(count: int, guidance: float) -> list[FlowStep]:
    return [FlowStep((i + 0.5) / count, 1 / count, 0, guidance) for i in range(count)]


def _fast(count: int, guidance: float) -> list[FlowStep]:
    times = [(i / count) ** GRID_POWER for i in range(count + 1)]
    guided = [GUIDED_SPAN[0] <= i / count < GUIDED_SPAN[1] for i in range(count)]
    steps = []
    for i in range(count):
        size, trend = times[i + 1] - times[i], 0.0
        # A guided and an unguided velocity lie on different paths, so they show no trend.
        if i and guided[i] == guided[i - 1]:
            trend = EXTRAPOLATION * size * size / (2 * (times[i] - times[i - 1]))
        steps.append(FlowStep(times[i], size + trend, -trend, guidance * guided[i]))
    return steps


def schedule(options: FlowOptions) -> list[FlowStep]:
    if options.quality == "fast":
        return _fast(options.steps or FAST_STEPS, options.guidance)
    return _uniform(options.steps or DEFAULT_STEPS, options.guidance)
