"""The stages of a sampler's chain, for `GenerationOptions(sampler=[...])`."""

import copy
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from typing import cast

import numpy as np

from vevo2 import _engine
from vevo2.common.arrays import Codes, Floats
from vevo2.errors import InputError
from vevo2.options import (
    CONTROLS,
    LARGEST_COUNT,
    GenerationOptions,
    SamplerLike,
    SamplerStage,
    check_range,
)

__all__ = [
    "CodeBias",
    "MinP",
    "RepetitionAware",
    "RepetitionPenalty",
    "SamplerStage",
    "Temperature",
    "TopK",
    "TopP",
    "chain_of",
]

LARGEST_BIAS = 1000


def _check(control: str, value: object) -> None:
    CONTROLS[control].check(control, value)


@dataclass(frozen=True)
class ChainContext:
    """What a chain needs to know of the model."""

    choices: int
    repetition_penalty: float


class BuiltIn(ABC):
    """A stage that runs in the engine."""

    @abstractmethod
    def for_engine(self, model: ChainContext) -> _engine.SamplerStage: ...


@dataclass(frozen=True)
class RepetitionPenalty(BuiltIn):
    """Lowers each code that the prompt or the result already holds. None: the checkpoint's."""

    penalty: float | None = None

    def __post_init__(self) -> None:
        if self.penalty is not None:
            _check("repetition_penalty", self.penalty)

    def for_engine(self, model: ChainContext) -> _engine.SamplerStage:
        return _engine.repetition_penalty(self.penalty or model.repetition_penalty)


@dataclass(frozen=True)
class Temperature(BuiltIn):
    temperature: float

    def __post_init__(self) -> None:
        _check("temperature", self.temperature)

    def for_engine(self, model: ChainContext) -> _engine.SamplerStage:
        return _engine.temperature(self.temperature)


@dataclass(frozen=True)
class TopK(BuiltIn):
    """Keeps the k likeliest. 0 is off."""

    k: int

    def __post_init__(self) -> None:
        _check("top_k", self.k)

    def for_engine(self, model: ChainContext) -> _engine.SamplerStage:
        return _engine.top_k(self.k)


@dataclass(frozen=True)
class TopP(BuiltIn):
    """Keeps the fewest whose probabilities add up to p."""

    p: float

    def __post_init__(self) -> None:
        _check("top_p", self.p)

    def for_engine(self, model: ChainContext) -> _engine.SamplerStage:
        return _engine.top_p(self.p)


@dataclass(frozen=True)
class MinP(BuiltIn):
    """Keeps those that are at least p times as likely as the likeliest."""

    p: float

    def __post_init__(self) -> None:
        check_range("min_p", self.p, 0, 1)

    def for_engine(self, model: ChainContext) -> _engine.SamplerStage:
        return _engine.min_p(self.p)


@dataclass(frozen=True, eq=False)
class CodeBias(BuiltIn):
    """Adds to the logits of these codes. Minus infinity bars one."""

    biases: Mapping[int, float]

    def __post_init__(self) -> None:
        if not isinstance(self.biases, Mapping):
            raise InputError(f"CodeBias takes a mapping from code to bias, not {self.biases!r}")
        object.__setattr__(self, "biases", dict(self.biases))
        for code, bias in self.biases.items():
            check_range("a biased code", code, 0, LARGEST_COUNT, whole=True)
            if bias != -math.inf:
                check_range("a bias, if not -inf,", bias, -LARGEST_BIAS, LARGEST_BIAS)

    def for_engine(self, model: ChainContext) -> _engine.SamplerStage:
        check_range("a biased code", max(self.biases, default=0), 0, model.choices - 1)
        return _engine.code_bias(dict(self.biases))


class RepetitionAware:
    """Breaks a stuck loop. Put it first, so that other codes are still there to choose.

    Once the last `window` codes only repeat a cycle of at most `longest_cycle`, it bars the code
    that would carry the cycle on. 25 codes are two seconds.
    """

    def __init__(self, window: int = 25, longest_cycle: int = 8) -> None:
        check_range("window", window, 2, 10_000, whole=True)
        check_range("longest_cycle", longest_cycle, 1, window // 2, whole=True)
        self._longest_cycle = longest_cycle
        self._recent = deque[int](maxlen=window)

    def reset(self) -> None:
        self._recent.clear()

    def accept(self, code: int) -> None:
        self._recent.append(code)

    def apply(self, codes: Codes, logits: Floats) -> None:
        recent = list(self._recent)
        if len(recent) != self._recent.maxlen or len(codes) == 1:
            return
        for cycle in range(1, self._longest_cycle + 1):
            if recent[cycle:] == recent[:-cycle]:
                logits[codes == recent[-cycle]] = -np.inf
                return


def chain_of(options: GenerationOptions) -> tuple[SamplerLike, ...]:
    """The stages that these options stand for."""
    if options.sampler is not None:
        return tuple(options.sampler)
    return (
        RepetitionPenalty(options.repetition_penalty),
        Temperature(options.temperature),
        TopK(options.top_k),
        TopP(options.top_p),
    )


def for_one_sequence(stage: SamplerLike, model: ChainContext) -> _engine.SamplerStage:
    if hasattr(stage, "for_engine"):
        return cast(_engine.SamplerStage, stage.for_engine(model))
    try:
        own = copy.deepcopy(stage)
    except (TypeError, copy.Error) as error:
        raise InputError(
            f"each sequence needs its own copy of {stage!r} ({error}): give it a __deepcopy__"
        ) from error
    if reset := getattr(own, "reset", None):
        reset()
    change = own.apply if hasattr(own, "apply") else own

    def apply(codes: Codes, logits: Floats) -> Floats:
        codes.flags.writeable = False
        changed = change(codes, logits)
        if changed is not None and not (
            isinstance(changed, np.ndarray)
            and changed.shape == codes.shape
            and changed.dtype.kind == "f"
        ):
            raise InputError(f"{stage!r} must return None, or an array with a logit for each code")
        return logits if changed is None else changed

    return _engine.python_stage(apply, getattr(own, "accept", None))
