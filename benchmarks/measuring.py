"""What the benchmarks share: interleaved timing, the machine's limits, and targets."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from vevo2.runtime.cores import thread_count

os.environ.setdefault("VEVO2_DEVICE", "cpu")  # the peers and the limits are the CPU's

Key = TypeVar("Key", bound=Hashable)


def parser_for(description: str | None, runs: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("checkpoint", help="a folder, a hub name or mini")
    parser.add_argument("--threads", type=int, default=thread_count(None))
    parser.add_argument("--runs", type=int, default=runs)
    return parser


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(rivals: Mapping[Key, Callable[[], float]], runs: int) -> dict[Key, float]:
    """Each round runs every rival once, so that a busy spell on the machine slows them alike."""
    results: dict[Key, list[float]] = {name: [] for name in rivals}
    for _ in range(runs):
        for name, measure in rivals.items():
            time.sleep(0.2)  # the last rival's threads stop spinning
            results[name].append(measure())
    return {name: statistics.median(values) for name, values in results.items()}


class Limits:
    """Ceilings from limits.c: GB/s for "read", and Gop/s for "f32", "bf16", "int16" and "int8"."""

    def __init__(self, threads: int) -> None:
        self._folder = tempfile.TemporaryDirectory()
        self._program = Path(self._folder.name) / "limits"
        self._environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
        source = Path(__file__).with_name("limits.c")
        command = ["cc", "-O2", "-march=native", "-fopenmp", source, "-o", self._program]
        subprocess.run(command, check=True)

    def measure(self, name: str) -> float:
        output = subprocess.check_output(self._program, env=self._environment, text=True)
        rates = {line.split()[0]: float(line.split()[1]) for line in output.splitlines()}
        return rates.get(name) or rates["f32"]


# A child's own rusage starts from its parent's memory, so it is asked for its high-water mark.
_CLI_WITH_PEAK = """
import sys
from vevo2.cli.app import run
status = run(sys.argv[1:])
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
sys.exit(status)
"""


def run_cli(arguments: Sequence[object], **environment: str) -> tuple[str, float, float]:
    """A new process's output, its seconds, and its peak memory in GB."""
    command = [sys.executable, "-c", _CLI_WITH_PEAK, *map(str, arguments)]
    start = time.perf_counter()
    output = subprocess.check_output(command, env=os.environ | environment, text=True)
    output, _, kilobytes = output.strip().rpartition("\n")
    return output, time.perf_counter() - start, int(kilobytes) * 1024 / 1e9


class Targets:
    """Prints each figure beside its target. The exit status tells whether all were met."""

    def __init__(self) -> None:
        self._missed = 0

    def at_least(self, name: str, value: float, target: float) -> None:
        self._show(name, value, f">= {target:.3g}", value >= target)

    def at_most(self, name: str, value: float, target: float) -> None:
        self._show(name, value, f"<= {target:.3g}", value <= target)

    def _show(self, name: str, value: float, target: str, met: bool) -> None:
        self._missed += not met
        print(f"{'met   ' if met else 'MISSED'} {name}: {value:.3g} (target {target})", flush=True)

    def finish(self) -> None:
        sys.exit(1 if self._missed else 0)
