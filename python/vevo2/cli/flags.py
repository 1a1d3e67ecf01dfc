"""Groups of options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Option

import vevo2
from vevo2.errors import InputError
from vevo2.options import (
    Controls,
    FlowOptions,
    GenerationOptions,
    PitchShift,
    Storage,
    check_pitch_shift,
)

if TYPE_CHECKING:
    from vevo2.model import Model

Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
TextFile = Annotated[
    str | None, Option(metavar="FILE", help="Take the text from a file; - is standard input.")
]
Shift = Annotated[
    str,
    Option(
        metavar="auto|voice|off|N",
        help="Move the melody toward the voice, or by N semitones. auto keeps a song's key.",
    ),
]
Duration = Annotated[float | None, Option(metavar="SECONDS", help="Stretch the melody to this.")]


def pitch_shift_from(flag: str) -> PitchShift:
    word = flag.strip().lower()
    if word in ("auto", "voice", "off"):
        return cast(PitchShift, word)
    try:
        semitones = float(word)
    except ValueError:
        raise InputError(f"--pitch-shift is auto, voice, off or semitones, not {flag!r}") from None
    check_pitch_shift(semitones)
    return semitones


@dataclass
class ModelFlags:
    model: Annotated[
        str | None,
        Option(
            metavar="NAME",
            envvar="VEVO2_MODEL",
            help="mini (the demo), a folder, a hub name or a .gguf; by default RMSnow/Vevo2.",
        ),
    ] = None
    whisper: Annotated[
        str | None, Option(metavar="DIR", help="A local copy of Whisper, for use offline.")
    ] = None
    device: Annotated[
        str, Option(metavar="NAME", help="auto, cpu, vulkan[:N], cuda[:N] or metal.")
    ] = "auto"
    storage: Annotated[
        str | None,
        Option(
            metavar="TYPE",
            help="f32, f16, bf16, q8_0, q8_h or q4_0; or by stage: ar=q4_0,flow=bf16.",
        ),
    ] = None
    threads: Annotated[int | None, Option(help="By default, the physical cores.")] = None

    def load(self) -> "Model":
        storage: Storage = self.storage and self.storage.lower().replace(" ", "")
        if isinstance(storage, str) and "=" in storage:
            pairs = (pair.partition("=") for pair in storage.split(","))
            storage = {stage: name for stage, _, name in pairs}
        return vevo2.load(self.model, self.device, storage, self.threads, self.whisper)

    def describe(self) -> dict[str, object]:
        """Opens a model only if one is named: looking at the machine downloads nothing."""
        from vevo2.runtime.device import Device

        if self.model is not None:
            return self.load().describe()
        return Device(self.device, self.threads).describe() | {"model": "RMSnow/Vevo2 (default)"}


@dataclass
class SamplingFlags:
    seed: Annotated[int | None, Option(help="By default, a new one each time.")] = None
    top_k: Annotated[int, Option(help="1 is greedy, 0 is off.")] = GenerationOptions.top_k
    top_p: Annotated[float, Option(help="1 is off.")] = GenerationOptions.top_p
    temperature: Annotated[float, Option(help="Lower is steadier.")] = GenerationOptions.temperature
    repetition_penalty: Annotated[float | None, Option(help="By default, the model's.")] = None
    min_new_tokens: Annotated[int, Option(help="For each part; 12.5 make a second.")] = (
        GenerationOptions.min_new_tokens
    )
    max_new_tokens: Annotated[int | None, Option(help="Stop there, even in mid-word.")] = None

    def options(self) -> GenerationOptions:
        return GenerationOptions(**asdict(self))


@dataclass
class VoiceFlags:
    voice: Annotated[
        str | None,
        Option(metavar="FILE|NAME", help="A recording or a saved voice; by default ljspeech."),
    ] = None
    voice_text: Annotated[
        str | None, Option(metavar="TEXT", help="What the recording says. Adds its style.")
    ] = None


@dataclass
class RenderFlags:
    output: Annotated[
        str,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help=".wav, .flac, .mp3, .opus, .aac or .pcm; - streams WAV.",
        ),
    ]
    sampling: SamplingFlags
    loading: ModelFlags
    quality: Annotated[
        str, Option(metavar="default|fast|upstream", help="Which flow steps to take.")
    ] = FlowOptions.quality
    steps: Annotated[int | None, Option(help="How many, in place of the quality's own.")] = None
    guidance: Annotated[float, Option(help="Flow guidance; 0 is off.")] = FlowOptions.guidance
    json: Json = False

    def controls(self) -> Controls:
        flow = FlowOptions(quality=self.quality.lower(), steps=self.steps, guidance=self.guidance)
        options = self.sampling.options()
        return Controls(
            options=options, quality=flow.quality, steps=flow.steps, guidance=flow.guidance
        )


def _leaves(target: Callable[..., object]) -> list[inspect.Parameter]:
    leaves = []
    for parameter in inspect.signature(target).parameters.values():
        group = parameter.annotation
        if isinstance(group, type) and is_dataclass(group):
            leaves += _leaves(group)
        else:
            leaves.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
    return leaves


def _call(target: Callable[..., object], values: dict[str, Any]) -> object:
    parameters = inspect.signature(target).parameters.items()
    return target(
        **{n: values[n] if n in values else _call(p.annotation, values) for n, p in parameters}
    )


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Shows typer the fields of a command's dataclass parameters as options of its own."""

    @functools.wraps(command)
    def flat(**values: Any) -> None:
        _call(command, values)

    leaves = _leaves(command)
    flat.__signature__ = inspect.Signature(leaves)  # type: ignore[attr-defined]
    flat.__annotations__ = {leaf.name: leaf.annotation for leaf in leaves}
    return flat
