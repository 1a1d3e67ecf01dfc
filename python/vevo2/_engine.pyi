from collections.abc import Callable, Sequence

from vevo2.arrays import Bytes, Codes, Floats

_Progress = Callable[[int], None] | None

def ggml_version() -> str: ...
def kernel_sets() -> list[str]: ...
def list_devices() -> list[DeviceInfo]: ...
def storage_bytes(storage: str, rows: int, columns: int, /) -> int: ...
def convert(values: Floats, storage: str, /) -> Bytes: ...
def apply_linear(weights: Weights, x: Floats, activation: str, /) -> Floats: ...
def encode_whisper(
    weights: Weights, layers: int, heads: int, mel: Floats, frames: int, /
) -> Floats: ...
def encode_codes(
    weights: Weights, halvings: int, layers: int, chroma: Floats, whisper: Floats | None, /
) -> Codes: ...
def integrate_flow(
    weights: Weights,
    config: FlowConfig,
    codes: Codes,
    prompt: Floats,
    noise: Floats,
    steps: Sequence[FlowStep],
    progress: _Progress,
    /,
) -> Floats: ...
def predict_spectrum(weights: Weights, layers: int, mel: Floats, /) -> Floats: ...

class DeviceInfo:
    name: str
    description: str
    features: list[str]

class Device:
    def __init__(self, threads: int, kernel_set: str) -> None: ...

class WeightSpec:
    def __init__(
        self, name: str, storage: str, rows: int, columns: int, linear: bool, /
    ) -> None: ...

class Weights:
    bytes: int
    def __init__(self, device: Device, specs: Sequence[WeightSpec], precise: bool) -> None: ...
    def upload(self, name: str, stored: Bytes, /) -> None: ...

class FlowConfig:
    def __init__(self, layers: int, heads: int, doublings: int) -> None: ...

class FlowStep:
    def __init__(self, time: float, size: float, carry: float, guidance: float) -> None: ...

class SamplerOptions:
    def __init__(
        self,
        seed: int,
        repetition_penalty: float,
        min_new_tokens: int,
        temperature: float,
        top_k: int,
        top_p: float,
    ) -> None: ...

class Sampler:
    def __init__(
        self, options: SamplerOptions, choices: int, history: Sequence[int], /
    ) -> None: ...
    def probabilities(self, logits: Floats, /) -> Floats: ...
    def draw(self, logits: Floats, /) -> int: ...

class Qwen2Config:
    def __init__(
        self,
        layers: int,
        heads: int,
        kv_heads: int,
        head_size: int,
        epsilon: float,
        rope_base: float,
        context: int,
    ) -> None: ...

class GenerationRequest:
    def __init__(
        self, prompt: Sequence[int], sampling: SamplerOptions, max_new_tokens: int, /
    ) -> None: ...

class Generation:
    codes: Codes
    ended: bool

class GenerationReport:
    sequences: list[Generation]
    prefilled_tokens: int
    prefill_seconds: float
    decode_seconds: float

class Generator:
    graphs_built: int
    def __init__(self, weights: Weights, config: Qwen2Config, speech_ids: Codes) -> None: ...
    def generate(
        self, requests: Sequence[GenerationRequest], progress: _Progress, /
    ) -> GenerationReport: ...
    def logits(self, ids: Codes, /) -> Floats: ...
