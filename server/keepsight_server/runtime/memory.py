"""A worker's memory budget, and each session's account with it.

History is given up first, from the sessions that have most. What cannot be given up (sessions,
decoders, targets and queued frames) is refused once it would no longer fit.
"""

import asyncio
import threading
from typing import Protocol

from ..settings import Settings
from ..telemetry import metrics
from .system import return_free_memory, usable_memory_bytes

# The default budget. The rest of the memory is for pictures being decoded and for gRPC's buffers.
_USABLE_SHARE = 0.75
_IDLE_WORKER_BYTES = 200 << 20
_MIN_DEFAULT_BYTES = 128 << 20
_MAX_DEFAULT_BYTES = 2560 << 20  # one core has little use for more

# Shares of the budget.
_RESERVABLE_SHARE = 0.9  # the rest lets the admitted sessions' frames through
_READ_AHEAD_SHARE = 0.25
_TRIM_TO_SHARE = 0.95  # so that trimming is not needed again at the next frame
_WORTH_RETURNING_SHARE = 0.1

_SMALL_FRAME_BYTES = 1 << 20  # never refused, so that large frames cannot starve small ones


def worker_budget_bytes(settings: Settings, workers: int) -> int:
    if settings.memory_megabytes:
        return settings.memory_megabytes << 20
    share = int(usable_memory_bytes() * _USABLE_SHARE / workers) - _IDLE_WORKER_BYTES
    return min(max(share, _MIN_DEFAULT_BYTES), _MAX_DEFAULT_BYTES)


def has_room(worker: metrics.Meter) -> bool:
    """Whether a worker would admit a session, by the figures that it last published."""
    committed = worker.get(metrics.MEMORY_USED) - worker.get(metrics.MEMORY_HISTORY)
    return committed < worker.get(metrics.MEMORY_BUDGET) * _RESERVABLE_SHARE


class MemoryUser(Protocol):
    """What the budget needs from a session."""

    @property
    def history_bytes(self) -> int: ...

    def memory_bytes(self) -> int: ...

    def trim_history(self, max_bytes: int) -> None: ...


class MemoryBudget:
    """It belongs to the event loop. Only `reserve` may be called from other threads."""

    def __init__(self, limit_bytes: int, meter: metrics.Meter) -> None:
        self._limit = limit_bytes
        self._meter = meter
        self._loop = asyncio.get_running_loop()
        self._accounts: set[MemoryAccount] = set()
        self._reserved_lock = threading.Lock()
        self._reserved = 0
        self._queued = 0
        self._history = 0
        self._peak = 0
        self._closed_any = False
        meter.set(metrics.MEMORY_BUDGET, limit_bytes)

    def open_account(self, session: MemoryUser, reservations: Reservations) -> MemoryAccount:
        account = MemoryAccount(self, session, reservations)
        self._accounts.add(account)
        account.settle(recount=True)
        return account

    def close_account(self, account: MemoryAccount) -> None:
        self._accounts.remove(account)
        self._closed_any = True
        self._publish()

    def admits_session(self, returning: bool) -> bool:
        """A session that only changes workers may use the whole budget."""
        return self._reserved + self._queued < self._limit * (1 if returning else _RESERVABLE_SHARE)

    def admits_frame(self, size: int) -> bool:
        if size <= _SMALL_FRAME_BYTES or self._reserved + self._queued + size <= self._limit:
            return True
        self._meter.add(metrics.MEMORY_REFUSALS)
        return False

    @property
    def allows_read_ahead(self) -> bool:
        return self._queued < self._limit * _READ_AHEAD_SHARE and self.admits_session(False)

    def reserve(self, size: int) -> bool:
        with self._reserved_lock:
            if self._reserved + self._queued + size > self._limit * _RESERVABLE_SHARE:
                self._meter.add(metrics.MEMORY_REFUSALS)
                return False
            self._reserved += size
        self._loop.call_soon_threadsafe(self.charge)
        return True

    def charge(self, reserved: int = 0, queued: int = 0, history: int = 0) -> None:
        """Books changes in bytes, and trims histories if the total is then over the budget."""
        self._queued += queued
        self._history += history
        if reserved:
            with self._reserved_lock:
                self._reserved += reserved
            self._publish()
        if self._history and self._reserved + self._queued + self._history > self._limit:
            self._trim_histories()

    async def release_unused(self) -> None:
        """Publishes the figures, and hands freed memory back to the system."""
        used = self._publish()
        self._peak = max(self._peak, used)
        if self._closed_any or self._peak - used > self._limit * _WORTH_RETURNING_SHARE:
            self._peak, self._closed_any = used, False
            await asyncio.to_thread(return_free_memory)

    def _trim_histories(self) -> None:
        """Shares the room equally. What a short history does not need goes to the longer ones."""
        room = max(int(self._limit * _TRIM_TO_SHARE) - self._reserved - self._queued, 0)
        accounts = sorted(self._accounts, key=lambda account: account.history_bytes)
        for done, account in enumerate(accounts):
            self._history -= account.limit_history(room // (len(accounts) - done))
            room -= account.history_bytes
        self._meter.add(metrics.HISTORY_TRIMS)

    def _publish(self) -> int:
        used = self._reserved + self._queued + self._history
        self._meter.set(metrics.MEMORY_USED, used)
        self._meter.set(metrics.MEMORY_HISTORY, self._history)
        return used


class Reservations:
    """The memory that a session has been granted since its account was last settled.

    The session asks from whichever thread is running it.
    """

    def __init__(self, budget: MemoryBudget) -> None:
        self._budget = budget
        self._size = 0

    def reserve(self, size: int) -> bool:
        granted = self._budget.reserve(size)
        if granted:
            self._size += size
        return granted

    def take(self) -> int:
        size, self._size = self._size, 0
        return size


class MemoryAccount:
    """What one session has been charged. It belongs to the event loop, like the budget."""

    def __init__(
        self, budget: MemoryBudget, session: MemoryUser, reservations: Reservations
    ) -> None:
        self._budget = budget
        self._reservations = reservations
        self.history_bytes = 0
        self._session = session
        self._reserved = 0
        self._queued = 0
        self._receive_buffer = 0
        self._on_thread = False
        self._needs_recount = False
        self._pending_history_limit: int | None = None

    def begin_job(self) -> None:
        """Another thread has the session until `settle`, so its history cannot be trimmed."""
        self._on_thread = True

    def settle(self, recount: bool = False) -> None:
        """Books what a job has changed. Only the history is measured, unless there is a recount."""
        session, self._on_thread = self._session, False
        if self._pending_history_limit is not None:
            session.trim_history(self._pending_history_limit)
            self._pending_history_limit = None
        granted = self._reservations.take()  # the budget has booked this already
        reserved = self._reserved = self._reserved + granted
        if recount or granted or self._needs_recount:
            reserved = session.memory_bytes() - session.history_bytes + self._receive_buffer
            self._needs_recount = False
        self._book(reserved, session.history_bytes)

    def admit_frame(self, size: int) -> bool:
        """Returns False if there is no room for a frame of that size.

        The connection is charged for it too, since gRPC keeps a buffer of about that size.
        """
        if not self._budget.admits_frame(size):
            return False
        if size > self._receive_buffer + _SMALL_FRAME_BYTES:
            self._needs_recount = True
        self._receive_buffer = size
        return True

    def set_queued(self, size: int) -> None:
        change, self._queued = size - self._queued, size
        self._budget.charge(queued=change)

    def limit_history(self, max_bytes: int) -> int:
        """Trims the history, now or after the job in progress. Returns the bytes freed."""
        before = self.history_bytes
        if before > max_bytes and self._on_thread:
            self._pending_history_limit = self.history_bytes = max_bytes
        elif before > max_bytes:
            self._session.trim_history(max_bytes)
            self.history_bytes = self._session.history_bytes
        return before - self.history_bytes

    def close(self) -> None:
        self._session.trim_history(0)
        self.set_queued(0)
        self._reserved += self._reservations.take()
        self._book(0, 0)
        self._budget.close_account(self)

    def _book(self, reserved: int, history: int) -> None:
        changes = reserved - self._reserved, 0, history - self.history_bytes
        self._reserved, self.history_bytes = reserved, history
        self._budget.charge(*changes)
