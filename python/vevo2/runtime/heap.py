"""glibc keeps each thread's highest use, so a long run would creep up to the sum of them."""

import ctypes
import platform

import psutil

TOLERATED_GROWTH = 1.005  # trimming walks the program's whole heap, so it waits for a reason
M_ARENA_MAX = -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def share_one_heap() -> None:
    """For a process that is ours alone, before it starts threads: their heaps' ends never trim."""
    if _GLIBC:
        _GLIBC.mallopt(M_ARENA_MAX, 1)


class _Trimmer:
    def __init__(self) -> None:
        self._settled = 0

    def __call__(self) -> None:
        if not _GLIBC:
            return
        process = psutil.Process()
        if (resident := process.memory_info().rss) > TOLERATED_GROWTH * self._settled:
            _GLIBC.malloc_trim(0)
            self._settled = process.memory_info().rss
        else:
            self._settled = min(self._settled, resident)


return_freed_memory = _Trimmer()
