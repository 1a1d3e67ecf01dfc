"""Vevo2 speech and singing, on a ggml engine."""

from importlib import import_module
from typing import TYPE_CHECKING

from vevo2.errors import (
    AudioError,
    CancelledError,
    CheckpointError,
    ClosedError,
    DownloadError,
    EngineError,
    GenerationError,
    InputError,
    OutOfMemoryError,
    OutputError,
    Vevo2Error,
)
from vevo2.options import GenerationOptions

if TYPE_CHECKING:
    from vevo2 import sampling
    from vevo2.audio.sound import Audio, AudioStream
    from vevo2.common.report import Report
    from vevo2.model import Model, load
    from vevo2.text.prompt import PromptParts
    from vevo2.text.transcript import Transcript, Word
    from vevo2.voices.voice import Voice

    __version__: str

__all__ = [
    "Audio",
    "AudioError",
    "AudioStream",
    "CancelledError",
    "CheckpointError",
    "ClosedError",
    "DownloadError",
    "EngineError",
    "GenerationError",
    "GenerationOptions",
    "InputError",
    "Model",
    "OutOfMemoryError",
    "OutputError",
    "PromptParts",
    "Report",
    "Transcript",
    "Vevo2Error",
    "Voice",
    "Word",
    "load",
    "sampling",
]

# Imported on first use, so that `import vevo2` and `vevo2 --help` need no numpy.
_MODULES = {
    "Audio": "audio.sound",
    "AudioStream": "audio.sound",
    "Model": "model",
    "PromptParts": "text.prompt",
    "Report": "common.report",
    "Transcript": "text.transcript",
    "Word": "text.transcript",
    "Voice": "voices.voice",
    "load": "model",
}


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("vevo2")
        if name == "sampling":
            return import_module("vevo2.sampling")
        if name not in _MODULES:
            raise AttributeError(f"module 'vevo2' has no attribute {name!r}")
        return getattr(import_module(f"vevo2.{_MODULES[name]}"), name)
