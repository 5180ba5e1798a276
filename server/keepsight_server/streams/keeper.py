"""Keeps a session and its copy in the store in step."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import monotonic
from typing import TypeVar

from keepsight.storage.v1 import storage_pb2 as stored

from .. import metrics
from ..resources import Resources
from ..session import saving
from ..session.session import Session
from ..store import StoreUnavailable
from .lease import Lease

T = TypeVar("T")

_IDLE_RENEW_SECONDS = 2.5  # with no targets, a record holds nothing urgent
_GLANCE_SECONDS = 0.5


class Keeper:
    """Every use of the session goes through here, so that a save sees it between two frames."""

    def __init__(self, session: Session, lease: Lease, resources: Resources) -> None:
        self.session = session
        self._lease = lease
        self._resources = resources
        self._in_use = asyncio.Lock()
        self._saving = asyncio.Lock()
        self._saved_at = self._snapshot_at = monotonic()
        self._snapshot_lost = False

    async def use(self, job: Callable[[], T], quick: bool = False) -> T:
        """Runs a job on the session: a quick one right here, and others on a compute thread.

        The wait for the session is spent here too, so a slow session takes up one thread only.
        """
        await self._in_use.acquire()
        if quick:
            try:
                return job()
            finally:
                self._in_use.release()
        running = self._resources.pool.run(job)
        running.add_done_callback(lambda _: self._in_use.release())
        return await asyncio.shield(running)  # a job goes on when its caller is cancelled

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
                await self._lease.save(record, snapshot, release)
            except StoreUnavailable:
                self._snapshot_lost = True  # the store may come back empty
                return False
        self._saved_at = monotonic()
        if snapshot:
            self._snapshot_at, self._snapshot_lost = monotonic(), False
            self._resources.meter.add(metrics.SNAPSHOTS)
        return True

    async def renew(self) -> None:
        """Saves the record, and a snapshot when one is due."""
        targets = self.session.targets
        old = monotonic() - self._snapshot_at >= self._resources.settings.snapshot_interval
        due = self._snapshot_lost or targets.new_appearance or (old and targets.learned)
        if due or targets.notes or monotonic() - self._saved_at >= _IDLE_RENEW_SECONDS:
            await self.save(with_snapshot=due)

    async def delete(self) -> bool:
        try:
            await self._lease.delete()
        except StoreUnavailable:
            return False
        return True

    def _capture(self, with_snapshot: bool, parting: bool) -> tuple[bytes, bytes | None]:
        record = saving.record(self.session, self._resources.name)
        snapshot = saving.snapshot(self.session, record, parting) if with_snapshot else None
        return record.SerializeToString(), snapshot
