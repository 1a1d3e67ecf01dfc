"""Where a model runs: the processor, its threads and its kernels."""

import math
import os
from pathlib import Path

import psutil

from vevo2 import _engine
from vevo2.errors import InputError
from vevo2.options import check_range


def _usable_cpus() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def physical_cores(cpus: list[int], system: Path = Path("/sys")) -> int:
    """The cores behind these logical CPUs, within a container's quota."""
    try:
        topology = "devices/system/cpu/cpu{}/topology/thread_siblings_list"
        cores = len({(system / topology.format(cpu)).read_text() for cpu in cpus})
    except OSError:
        cores = min(len(cpus), psutil.cpu_count(logical=False) or 1)
    try:
        quota, period = (system / "fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):  # no such file, or a quota of "max"
        return cores


class Device:
    def __init__(self, name: str = "auto", threads: int | None = None) -> None:
        if name not in ("auto", "cpu"):
            raise InputError(f"device {name!r} is not in this build, which has: cpu")
        self.name = "cpu"
        cpus = _usable_cpus()
        if threads is not None:
            check_range("threads", threads, 1, 512, whole=True)
        # ggml's threads spin at each barrier, so one too many would stall all the others.
        self.threads = min(threads or physical_cores(cpus), len(cpus), 512)
        supported = _engine.kernel_sets()
        self.kernels = os.environ.get("VEVO2_KERNELS") or supported[0]
        if self.kernels not in supported:
            raise InputError(
                f"VEVO2_KERNELS is {self.kernels!r}, but this processor runs {', '.join(supported)}"
            )
        self.handle = _engine.Device(self.threads, self.kernels)

    def describe(self) -> dict[str, object]:
        return {
            "ggml": _engine.ggml_version(),
            "devices": [
                {"name": d.name.lower(), "description": d.description, "ggml_features": d.features}
                for d in _engine.list_devices()
            ],
            "device": self.name,
            "threads": self.threads,
            "kernels": self.kernels,
            "supported_kernels": _engine.kernel_sets(),
        }
