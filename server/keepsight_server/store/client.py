"""A store as the event loop sees it."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from time import monotonic

from ..errors import Reason, Refusal
from ..telemetry import metrics
from ..telemetry.logs import log
from .base import Store, StoreError, StoreFullError

_RETRY_SECONDS = 0.5
_READ_THREADS = 2
# A store that refused a snapshot may still pass the health check, which writes next to nothing.
_FULL_SECONDS = 3.0


class StoreUnavailable(Refusal):
    def __init__(self, message: str = "the session store is down; retry") -> None:
        super().__init__(Reason.STORE_UNAVAILABLE, message)


class StoreFull(StoreUnavailable):
    def __init__(self) -> None:
        super().__init__("the session store is full; delete sessions, or give it more room")


class StoreClient:
    """Runs calls on threads. While the store is down, they fail without waiting."""

    def __init__(self, store: Store, meter: metrics.Meter) -> None:
        self.outages = 0
        """How often the store has gone down. It may have lost writes each time."""
        self._store = store
        self._meter = meter
        self._writer = ThreadPoolExecutor(1, "store-write")
        self._readers = ThreadPoolExecutor(_READ_THREADS, "store-read")
        self._retry_at: float | None = None
        self._full_at: float | None = None
        self._up_since = monotonic()

    @property
    def backing_off(self) -> bool:
        """The store has just failed, so a call now would be refused."""
        retry_at = self._retry_at
        return retry_at is not None and monotonic() < retry_at

    @property
    def full(self) -> bool:
        return self._full_at is not None

    @property
    def steady_seconds(self) -> float:
        """For how long this worker has been running with the store up."""
        return monotonic() - self._up_since if self._retry_at is None else 0.0

    async def read[T](self, operation: Callable[[Store], T]) -> T:
        """Reads have threads of their own, so that a listing never delays a command."""
        return await self._call(self._readers, operation)

    async def write[T](self, operation: Callable[[Store], T]) -> T:
        """Writes run in order. Only they show that the store is back, since a replica reads too."""
        result = await self._call(self._writer, operation)
        if self._retry_at is not None and not self.backing_off:
            log("store is back")
            self._retry_at, self._up_since = None, monotonic()
            self._publish_health()
        return result

    async def purge(self) -> None:
        """Clears out what has expired or was deleted, and notices when the store recovers."""
        with suppress(StoreUnavailable):
            await self.write(lambda store: store.purge())
            if self._full_at is not None and monotonic() - self._full_at >= _FULL_SECONDS:
                log("store has room again")
                self._full_at = None
                self._publish_health()

    def close(self) -> None:
        self._readers.shutdown(cancel_futures=True)
        self._writer.shutdown(cancel_futures=True)
        self._store.close()

    async def _call[T](self, threads: ThreadPoolExecutor, operation: Callable[[Store], T]) -> T:
        if self.backing_off:
            raise StoreUnavailable
        return await asyncio.get_running_loop().run_in_executor(threads, self._run, operation)

    def _run[T](self, operation: Callable[[Store], T]) -> T:
        if self.backing_off:  # it failed while this call was queued
            raise StoreUnavailable
        try:
            return operation(self._store)
        except StoreFullError as error:
            if self._full_at is None:
                log("store is full", logging.WARNING, error=str(error))
            self._full_at = monotonic()
            refusal: StoreUnavailable = StoreFull()
        except StoreError as error:
            if self._retry_at is None:
                log("store is down", logging.WARNING, error=str(error))
                self.outages += 1
            self._retry_at = monotonic() + _RETRY_SECONDS
            refusal = StoreUnavailable()
        self._meter.add(metrics.STORE_ERRORS)
        self._publish_health()
        raise refusal

    def _publish_health(self) -> None:
        self._meter.set(metrics.STORE_DOWN, self._retry_at is not None or self.full)
