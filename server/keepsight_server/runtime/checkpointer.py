"""Keeps a session and its copy in the store in step."""

import asyncio
from functools import partial
from time import monotonic

from ..messages import storage
from ..session.session import Session
from ..store import StoreFull, StoreUnavailable
from ..telemetry import metrics
from .executor import SessionExecutor
from .lease import Lease
from .resources import WorkerResources

_IDLE_SAVE_SECONDS = 2.5  # with no targets, a record holds nothing urgent


class Checkpointer:
    """A write returns False while the store is down, and raises a Refusal if the lease is lost."""

    def __init__(
        self, session: Session, executor: SessionExecutor, lease: Lease, resources: WorkerResources
    ) -> None:
        self._session = session
        self._executor = executor
        self._lease = lease
        self._resources = resources
        self._saving = asyncio.Lock()
        self._saved_at = self._snapshot_at = monotonic()
        self._snapshot_lost = False
        self._store_losses_at_snapshot = self._store_losses

    async def save_record(self) -> bool:
        return await self._save(with_snapshot=False)

    async def save_if_due(self) -> None:
        """Saves the record, which also renews the lease, and a snapshot when one is needed."""
        old = monotonic() - self._snapshot_at >= self._resources.settings.snapshot_interval
        lost = self._snapshot_lost or self._store_losses != self._store_losses_at_snapshot
        needs_snapshot = lost or self._session.needs_snapshot(last_is_old=old)
        if needs_snapshot and not self._resources.store.full:
            await self._save(with_snapshot=True)
        elif self._session.has_targets or monotonic() - self._saved_at >= _IDLE_SAVE_SECONDS:
            await self.save_record()

    async def release(self) -> bool:
        """Saves all that an exact resume needs, and lets go of the lease."""
        return await self._save(with_snapshot=True, release=True)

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

    async def _save(self, with_snapshot: bool, release: bool = False) -> bool:
        if self._resources.store.backing_off:
            self._snapshot_lost = True
            return False
        async with self._saving:  # or an older record could overtake a newer one
            if with_snapshot:
                capture = partial(self._capture_snapshot, final=release)
                record, snapshot = await self._executor.run_on_thread(capture)
            else:
                record, snapshot = await self._executor.run_inline(self._capture_record), None
            try:
                await self._write(record, snapshot, release)
            except StoreUnavailable:
                self._snapshot_lost = True  # the store may come back empty
                return False
        self._saved_at = monotonic()
        return True

    async def _write(self, record: bytes, snapshot: bytes | None, release: bool) -> None:
        try:
            await self._lease.save(record, snapshot, release)
        except StoreFull:
            if snapshot is None:
                raise
            self._snapshot_lost = True
            await self._lease.save(record, None, release)  # the record alone may still fit
            return
        if snapshot:
            self._snapshot_at, self._snapshot_lost = monotonic(), False
            self._store_losses_at_snapshot = self._store_losses
            self._resources.meter.add(metrics.SNAPSHOTS)

    def _capture_record(self) -> bytes:
        record = storage.record_message(self._session.record(), self._resources.name)
        return record.SerializeToString()

    def _capture_snapshot(self, final: bool) -> tuple[bytes, bytes]:
        message = storage.snapshot_message(self._session.snapshot(final), self._resources.name)
        return message.record.SerializeToString(), storage.seal(message)
