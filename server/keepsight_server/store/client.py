"""A store as the event loop sees it."""

import asyncio
import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from typing import TypeVar

from keepsight.v1 import tracking_pb2 as pb

from .. import metrics
from ..errors import Refusal
from ..logs import log
from .base import Store, StoreError

T = TypeVar("T")

_RETRY_SECONDS = 0.5


class StoreUnavailable(Refusal):
    def __init__(self) -> None:
        super().__init__(pb.ERROR_REASON_STORE_UNAVAILABLE, "the session store is down; retry")


class StoreClient:
    """Runs calls in order on one thread. While the store is down, they fail without waiting."""

    def __init__(self, store: Store, meter: metrics.Meter) -> None:
        self._store = store
        self._meter = meter
        self._thread = ThreadPoolExecutor(1, "store")
        self._retry_at: float | None = None

    @property
    def resting(self) -> bool:
        """The store has just failed, so a call now would be refused."""
        return self._retry_at is not None and monotonic() < self._retry_at

    async def call(self, operation: Callable[[Store], T]) -> T:
        if self.resting:
            raise StoreUnavailable
        return await asyncio.get_running_loop().run_in_executor(self._thread, self._run, operation)

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        self._store.close()

    def _run(self, operation: Callable[[Store], T]) -> T:
        if self.resting:  # it failed while this call was queued
            raise StoreUnavailable
        try:
            result = operation(self._store)
        except StoreError as error:
            if self._retry_at is None:
                log("store is down", logging.WARNING, error=str(error))
            self._retry_at = monotonic() + _RETRY_SECONDS
            self._meter.add(metrics.STORE_ERRORS)
            self._meter.set(metrics.STORE_DOWN, 1)
            raise StoreUnavailable from None
        if self._retry_at is not None:
            log("store is back")
            self._retry_at = None
            self._meter.set(metrics.STORE_DOWN, 0)
        return result
