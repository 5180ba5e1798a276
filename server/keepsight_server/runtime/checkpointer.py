"""Keeps a session and its copy in the store in step."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import TypeVar

from keepsight.storage.v1 import storage_pb2 as stored

from ..session import saving
from ..session.session import Session
from ..store import StoreFull, StoreUnavailable
from ..telemetry import metrics
from .crash_guard import CrashGuard
from .lease import Lease
from .resources import Resources

T = TypeVar("T")

_IDLE_RENEW_SECONDS = 2.5  # with no targets, a record holds nothing urgent
_GLANCE_SECONDS = 0.5


class Keeper:
    """Every use of the session goes through here, so that a save sees it between two frames."""

    def __init__(
        self, session: Session, lease: Lease, guard: CrashGuard, resources: Resources
    ) -> None:
        self.session = session
        self.guard = guard
        self.memory = resources.memory.open_account(session)
        self._lease = lease
        self._resources = resources
        self._in_use = asyncio.Lock()
        self._saving = asyncio.Lock()
        self._closed = False
        self._saved_at = self._snapshot_at = monotonic()
        self._snapshot_lost = False
        self._store_losses_at_snapshot = self._store_losses
        session.before_frame = guard.note_frame

    async def use(self, job: Callable[[], T], quick: bool = False) -> T:
        """Runs a job on the session: a quick one right here, and others on a compute thread.

        The wait for the session is spent here too, so a slow session takes up one thread only.
        """
        await self._in_use.acquire()
        if quick:
            try:
                return job()
            finally:
                self._end_job()
        self.memory.begin_job()
        principal = self._lease.key.principal
        running = self._resources.pool.run(job, principal, isolated=self.guard.needs_isolation)
        running.add_done_callback(lambda _: self._end_job())
        return await asyncio.shield(running)  # a job goes on when its caller is cancelled

    async def close(self) -> None:
        """Gives back what the session holds. It must not be used after this."""
        async with self._in_use:
            self._closed = True
            self.session.targets.clear()
            self.memory.close()

    async def record(self) -> stored.Record | None:
        """The session as it is now, or None if it stays busy."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_GLANCE_SECONDS):
                job = partial(saving.record, self.session, self._resources.name)
                return await self.use(job, quick=True)
        return None

    async def save(self, with_snapshot: bool = False, release: bool = False) -> bool:
        """Returns False while the store is down. Raises a Refusal if the lease is lost."""
        if self._resources.store.resting:
            self._snapshot_lost = True
            return False
        async with self._saving:  # or an older record could overtake a newer one
            capture = partial(self._capture, with_snapshot or release, release)
            record, snapshot = await self.use(capture, quick=not (with_snapshot or release))
            try:
                snapshot = await self._write(record, snapshot, release)
            except StoreUnavailable:
                self._snapshot_lost = True  # the store may come back empty
                return False
        self._saved_at = monotonic()
        if snapshot:
            self._snapshot_at, self._snapshot_lost = monotonic(), False
            self._store_losses_at_snapshot = self._store_losses
            self._resources.meter.add(metrics.SNAPSHOTS)
        return True

    async def renew(self) -> None:
        """Saves the record, and a snapshot when one is due."""
        await self.use(partial(self.memory.settle, recount=True), quick=True)
        targets = self.session.targets
        old = monotonic() - self._snapshot_at >= self._resources.settings.snapshot_interval
        lost = self._snapshot_lost or self._store_losses != self._store_losses_at_snapshot
        due = lost or targets.new_appearance or (old and targets.learned)
        due = due and not self._resources.store.full
        if due or targets.notes or monotonic() - self._saved_at >= _IDLE_RENEW_SECONDS:
            await self.save(with_snapshot=due)

    async def delete(self) -> bool:
        try:
            await self._lease.delete()
        except StoreUnavailable:
            return False
        return True

    @property
    def _store_losses(self) -> int:
        """A count that changes whenever the store may have lost this session's snapshot."""
        return self._resources.store.outages + self._lease.rollbacks

    def _end_job(self) -> None:
        if not self._closed:
            self.memory.settle()
        self._in_use.release()

    async def _write(self, record: bytes, snapshot: bytes | None, release: bool) -> bytes | None:
        """Returns the snapshot if that was stored. A full store may still take the record."""
        try:
            await self._lease.save(record, snapshot, release)
        except StoreFull:
            if snapshot is None:
                raise
            self._snapshot_lost = True
            return await self._write(record, None, release)
        return snapshot

    def _capture(self, with_snapshot: bool, parting: bool) -> tuple[bytes, bytes | None]:
        record = saving.record(self.session, self._resources.name)
        snapshot = saving.snapshot(self.session, record, parting) if with_snapshot else None
        return record.SerializeToString(), snapshot
