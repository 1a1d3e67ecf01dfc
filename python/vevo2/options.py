"""What a caller may set for a request. Light to import: the CLI checks these before all else."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from threading import Event
from typing import TYPE_CHECKING, Literal, TypedDict

from vevo2.errors import InputError

if TYPE_CHECKING:
    from vevo2.common.arrays import Floats
    from vevo2.sampling import Stage

STORAGE_TYPES = ("f32", "f16", "bf16", "q8_0", "q8_h", "q4_0")
DEFAULT_STORAGE = {"ar": "q8_h", "whisper": "f16", "flow": "q8_h", "vocoder": "f16"}
QUALITIES = ("default", "fast", "upstream")
LARGEST_COUNT = 2**31 - 1
SAMPLING_RANGES = {
    "top_k": (0, LARGEST_COUNT),
    "top_p": (0.001, 1),
    "temperature": (0.001, 100),
    "repetition_penalty": (0.01, 100),
}

Storage = str | Mapping[str, str] | None
PitchShift = Literal["auto", "voice", "off"] | float
# Called with a stage's name, the units of work done and, where it is known, their total.
ProgressCallback = Callable[[str, int, int | None], None]
# By a pattern of intermediate tensors' names: what to call with each one's name and rows.
Watch = Mapping[str, Callable[[str, "Floats"], object]]


def check_range(name: str, value: object, low: float, high: float, whole: bool = False) -> None:
    number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (number and low <= value <= high):  # type: ignore[operator]
        kind = "a whole number" if whole else "a number"
        raise InputError(f"{name} must be {kind} from {low} to {high}, not {value!r}")


def check_sampling(name: str, value: object) -> None:
    check_range(name, value, *SAMPLING_RANGES[name], whole=name == "top_k")


def check_pitch_shift(shift: PitchShift) -> None:
    if not (isinstance(shift, str) and shift in ("auto", "voice", "off")):
        check_range("pitch_shift, if not 'auto', 'voice' or 'off',", shift, -24, 24)


def storage_by_stage(storage: Storage) -> dict[str, str]:
    """Only the stages that it names."""
    if not isinstance(storage, str | Mapping | None):
        raise InputError(f"storage must be a type's name or a mapping by stage, not {storage!r}")
    chosen = dict.fromkeys(DEFAULT_STORAGE, storage) if isinstance(storage, str) else storage or {}
    for stage, name in chosen.items():
        if stage not in DEFAULT_STORAGE:
            raise InputError(f"unknown stage {stage!r}: choose from {', '.join(DEFAULT_STORAGE)}")
        if name not in STORAGE_TYPES:
            raise InputError(f"unknown storage {name!r}: choose from {', '.join(STORAGE_TYPES)}")
    return dict(chosen)


@dataclass(frozen=True, kw_only=True)
class GenerationOptions:
    """How codes are sampled. The seed also fixes the flow model's noise."""

    seed: int | None = None  # None: a new one for each request, given in its report
    top_k: int = 25  # 1 is greedy, 0 is off
    top_p: float = 0.8
    temperature: float = 1.0
    repetition_penalty: float | None = None  # None: the checkpoint's
    min_new_tokens: int = 15
    max_new_tokens: int | None = None  # None: speak the whole text, or fail
    sampler: "Sequence[Stage] | None" = None  # a chain, in place of top_k and the next three
    whole_vocabulary: bool = False  # let text tokens compete with the codes, as upstream does

    def __post_init__(self) -> None:
        for name in SAMPLING_RANGES:
            if (value := getattr(self, name)) is getattr(GenerationOptions, name):
                continue
            check_sampling(name, value)
            if self.sampler is not None and value != getattr(GenerationOptions, name):
                raise InputError(
                    f"{name} has no effect beside a sampler: make it one of its stages"
                )
        if self.sampler is not None:
            from vevo2.sampling import checked_chain

            object.__setattr__(self, "sampler", checked_chain(self.sampler))
        if not isinstance(self.whole_vocabulary, bool):
            raise InputError(
                f"whole_vocabulary must be True or False, not {self.whole_vocabulary!r}"
            )
        check_range("min_new_tokens", self.min_new_tokens, 0, LARGEST_COUNT, whole=True)
        if self.seed is not None:
            check_range("seed", self.seed, 0, 2**64 - 1, whole=True)
        if self.max_new_tokens is not None:
            check_range("max_new_tokens", self.max_new_tokens, 1, LARGEST_COUNT, whole=True)


@dataclass(frozen=True, kw_only=True)
class FlowOptions:
    quality: str = "default"
    steps: int | None = None  # None: the quality's own
    guidance: float = 1.0

    def __post_init__(self) -> None:
        if self.quality not in QUALITIES:
            raise InputError(f"quality must be one of {', '.join(QUALITIES)}, not {self.quality!r}")
        if self.steps is not None:
            check_range("steps", self.steps, 1, 1000, whole=True)
        check_range("guidance", self.guidance, 0, 10)


class Oversight(TypedDict, total=False):
    cancel: Event | None
    watch: Watch | None


class Hooks(Oversight, total=False):
    """The keywords that every call which computes takes."""

    progress: ProgressCallback | None


class Controls(Hooks, total=False):
    """The keywords that every call which makes audio takes."""

    options: GenerationOptions | None
    quality: str
    steps: int | None
    guidance: float
