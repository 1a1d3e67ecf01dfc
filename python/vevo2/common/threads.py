"""Work on a stage's tensors, shared between a few threads."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from threading import Thread
from typing import TypeVar

MOST_THREADS = 4  # each holds a tensor in f32, and more would only wait for the disk
Item = TypeVar("Item")
Result = TypeVar("Result")


def in_threads(
    work: Callable[[Item], Result], items: list[Item], threads: int, check: Callable[[], None]
) -> Iterator[Result]:
    """In order. `check` raises to stop.

    ThreadPoolExecutor takes no work once the main thread has ended, which a caller's thread may
    well outlive.
    """
    results = deque(Future[Result]() for _ in items)
    waiting = deque(zip(results, items, strict=True))

    def drain() -> None:
        with suppress(IndexError):  # nothing is waiting
            while True:
                result, item = waiting.popleft()
                try:
                    result.set_result(work(item))
                except BaseException as error:
                    result.set_exception(error)

    workers = [Thread(target=drain) for _ in range(min(threads, MOST_THREADS))]
    try:
        for worker in workers:
            worker.start()
        while results:
            done = results.popleft().result()
            check()
            yield done
    finally:
        waiting.clear()
        for worker in filter(Thread.is_alive, workers):
            worker.join()
