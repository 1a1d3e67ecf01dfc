"""The bounded queue, and the threads that share the model."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypeVar

from fastapi import Request

from vevo2.errors import CancelledError
from vevo2.memory import return_freed_memory
from vevo2.orders import ORDERS_AT_ONCE
from vevo2.server.errors import Refusal

RETRY_SECONDS = 2

News = TypeVar("News")
# Runs in a thread. It is given a way to pass news back, and the event that tells it to stop.
Work = Callable[[Callable[[News], object], threading.Event], None]


class Place:
    """One request's place in the queue."""

    def __init__(self, request: Request, threads: ThreadPoolExecutor) -> None:
        self._request, self._threads = request, threads
        self._cancel = threading.Event()
        self._started: tuple[Future[None], asyncio.Task[None]] | None = None

    async def run(self, work: Work[News]) -> AsyncIterator[News]:
        """The work's news, and then its error if it had one. Read the request's body first."""
        # Unbounded, so that a slow reader keeps no thread from the other requests.
        news: asyncio.Queue[News | None] = asyncio.Queue()
        loop = asyncio.get_running_loop()

        def tell(item: News | None) -> None:
            loop.call_soon_threadsafe(news.put_nowait, item)

        future = self._threads.submit(work, tell, self._cancel)
        future.add_done_callback(lambda _: tell(None))
        future.add_done_callback(lambda _: return_freed_memory())
        self._started = future, asyncio.create_task(self._stop_when_client_leaves(future))
        while (item := await news.get()) is not None:
            yield item
        if future.cancelled():
            raise CancelledError("the client left")
        future.result()

    async def _stop_when_client_leaves(self, future: Future[None]) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass
        self._cancel.set()
        future.cancel()

    async def leave(self) -> None:
        """Returns when the thread is done with the request's files."""
        self._cancel.set()
        if self._started:
            future, watcher = self._started
            watcher.cancel()
            if not future.cancel() and not future.done():
                await asyncio.gather(asyncio.wrap_future(future), return_exceptions=True)


class Queue:
    def __init__(self, most_waiting: int) -> None:
        self._threads = ThreadPoolExecutor(ORDERS_AT_ONCE, "vevo2-request")
        self.capacity = ORDERS_AT_ONCE + most_waiting
        self.taken = 0

    @asynccontextmanager
    async def place(self, request: Request) -> AsyncIterator[Place]:
        """From before the upload until the reply is sent, so it bounds disk and memory too."""
        if self.taken >= self.capacity:
            raise Refusal(
                429,
                f"the server is busy with {self.taken} requests: try again shortly",
                code="rate_limit_exceeded",
                headers={"Retry-After": str(RETRY_SECONDS)},
            )
        self.taken += 1
        place = Place(request, self._threads)
        try:
            yield place
        finally:
            await place.leave()
            self.taken -= 1
