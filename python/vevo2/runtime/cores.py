"""How many threads this process can keep running."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

from vevo2.options import check_range

MOST_THREADS = 512
# By a line's controller in /proc/self/cgroup: the files that hold the quota and its period.
QUOTA_FILES = {"": ["cpu.max"], "cpu": ["cpu.cfs_quota_us", "cpu.cfs_period_us"]}


def _usable_cpus() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def _quotas(root: Path) -> Iterator[int]:
    """In whole cores, of this process's cgroups and those above them, in version 1 or 2.

    Rounded down, since threads that use up a quota are all stopped until its next period.
    """
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, path in (line.split(":", 2) for line in lines):
        for controller in QUOTA_FILES.keys() & controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
            for group in own, *own.parents:
                folder = root / "sys/fs/cgroup" / controller / group
                with suppress(OSError, ValueError):  # not visible in a container, or "max"
                    text = " ".join((folder / name).read_text() for name in QUOTA_FILES[controller])
                    quota, period = map(int, text.split())
                    if quota > 0:
                        yield max(1, quota // period)


def physical_cores(cpus: list[int], root: Path = Path("/")) -> int:
    """The cores behind these logical CPUs, within a container's quota."""
    try:
        topology = "sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
        cores = len({(root / topology.format(cpu)).read_text() for cpu in cpus})
    except OSError:
        cores = min(len(cpus), psutil.cpu_count(logical=False) or 1)
    return min([cores, *_quotas(root)])


def thread_count(threads: int | None) -> int:
    cpus = _usable_cpus()
    if threads is not None:
        check_range("threads", threads, 1, MOST_THREADS, whole=True)
    # Stock ggml's threads spin at each barrier, so one too many would stall all the others.
    return min(threads or physical_cores(cpus), len(cpus), MOST_THREADS)
