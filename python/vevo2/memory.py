"""glibc keeps each thread's highest use, so a long run would creep up to the sum of them."""

import ctypes
import sys

import psutil

TOLERATED_GROWTH = 1.005  # trimming walks the program's whole heap, so it waits for a reason


class _Trimmer:
    def __init__(self) -> None:
        on_linux = sys.platform == "linux"
        self._trim = getattr(ctypes.CDLL(None), "malloc_trim", None) if on_linux else None
        self._settled = 0

    def __call__(self) -> None:
        if self._trim is None:
            return
        process = psutil.Process()
        if (resident := process.memory_info().rss) > TOLERATED_GROWTH * self._settled:
            self._trim(0)
            self._settled = process.memory_info().rss
        else:
            self._settled = min(self._settled, resident)


return_freed_memory = _Trimmer()
