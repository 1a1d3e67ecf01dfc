"""Where a model runs: a device, and on a CPU its threads and kernels."""

import os

import numpy as np

from vevo2 import _engine
from vevo2.errors import ClosedError, EngineError, InputError
from vevo2.runtime import backends
from vevo2.runtime.cores import thread_count
from vevo2.runtime.storage import DEFAULT_STORAGE


def _kernel_set(name: str | None) -> str:
    supported = _engine.kernel_sets()
    if name and name not in supported:
        raise InputError(
            f"VEVO2_KERNELS is {name!r}, but this processor runs {', '.join(supported)}"
        )
    return name or supported[0]


def _multiplies_rightly(device: _engine.Device) -> bool:
    """Some drivers give wrong products and no error, which would come out as noise."""
    matrix, rows = np.random.default_rng(0).integers(-4, 5, (2, 256, 256)).astype(np.float32)
    weights = _engine.Weights(device, [_engine.WeightSpec("weight", "f16", 256, 256, True)], False)
    weights.upload("weight", _engine.convert(matrix, "f16"))
    expected = np.einsum("rk,ok->ro", rows, matrix)
    return all(
        np.allclose(_engine.apply_linear(weights, rows[:count], "none"), expected[:count], atol=0.5)
        for count in (1, 24, 100, 256)  # each size of tile has a kernel of its own
    )


class Device:
    def __init__(
        self, name: str = "auto", threads: int | None = None, kernels: str | None = None
    ) -> None:
        self.name = backends.resolve(name)
        self.threads = thread_count(threads)
        on_cpu = self.name == "cpu"
        self.kernels = (
            _kernel_set(kernels or os.environ.get("VEVO2_KERNELS")) if on_cpu else "stock"
        )
        found = backends.cpu() if on_cpu else backends.gpus()[self.name]
        self._handle: _engine.Device | None = _engine.Device(found.name, self.threads, self.kernels)
        self._used_by = None if on_cpu else os.getpid()
        if not on_cpu and not _multiplies_rightly(self.handle):
            raise EngineError(
                f"the driver of {self.name} ({found.description}) multiplies wrongly: update it, "
                "use the device cpu or, with Vulkan, set GGML_VK_DISABLE_COOPMAT=1"
            )

    @property
    def handle(self) -> _engine.Device:
        if (handle := self._handle) is None:
            raise ClosedError
        return handle

    def claim(self) -> None:
        """Call it before any use. A forked child has none of its parent's threads or drivers."""
        self._used_by = self._used_by or os.getpid()
        if self._used_by != os.getpid():
            raise EngineError(
                "this model was in use before the process forked: call vevo2.load in the child, "
                "or start it with multiprocessing's 'spawn'"
            )

    @property
    def default_storage(self) -> dict[str, str]:
        if self.name == "cpu":
            # q8_h gains its speed from our kernels.
            plain = {"q8_h": "q8_0"} if self.kernels == "stock" else {}
            return {stage: plain.get(name, name) for stage, name in DEFAULT_STORAGE.items()}
        # CUDA sums in f32 at full speed only for bf16, which is too coarse for Whisper and Vocos.
        layers = "bf16" if self.name.startswith("cuda") else "f16"
        return {"ar": layers, "whisper": "f16", "flow": layers, "vocoder": "f16"}

    def set_threads(self, threads: int, callbacks: _engine.Callbacks) -> None:
        if threads != self.threads:
            self.claim()
            self.handle.set_threads(threads, callbacks)
            self.threads = threads

    def close(self) -> None:
        self._handle = None

    def describe(self) -> dict[str, object]:
        return {
            "ggml": _engine.ggml_version(),
            "devices": [
                {"name": name, "description": d.description, "ggml_features": d.features}
                for name, d in backends.present().items()
            ],
            "device": self.name,
            "threads": self.threads,
            "kernels": self.kernels,
            "supported_kernels": _engine.kernel_sets(),
        }
