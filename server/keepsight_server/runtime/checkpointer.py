"""Keeps a session and its copy in the store in step. Its events are saved with its record."""

import asyncio
from functools import partial
from time import monotonic
from typing import NamedTuple

from ..messages import events, storage
from ..session.events import EndCause
from ..session.session import Session
from ..store import EventWrite, StoreFull, StoreUnavailable
from ..telemetry import metrics
from .executor import SessionExecutor
from .lease import Lease
from .resources import WorkerResources

_IDLE_SAVE_SECONDS = 2.5  # with no targets, a record holds nothing urgent
_EVENT_SAVE_PAUSE_SECONDS = 0.05  # so that a busy scene's events share their writes
# A crowd's snapshot is 20 MB. Saves that can wait are spaced so that a session writes no more.
_MAX_BYTES_PER_SECOND = 2 << 20
# The store is told of a stall when it happens. It assumes one only after this long with no save.
_MIN_STALL_NOTICE_SECONDS = 8.0


class _Checkpoint(NamedTuple):
    record: bytes
    snapshot: bytes | None
    events: EventWrite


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
        self._saved_as_stalled = session.seconds_until_stall <= 0
        self._record_bytes = self._snapshot_bytes = 0
        self._snapshot_lost = False
        self._store_losses_at_snapshot = self._store_losses
        self._has_let_go = False

    @property
    def has_events_to_save(self) -> bool:
        store = self._resources.store
        return self._session.announcer.has_unsaved and not (store.backing_off or store.full)

    async def save_record(self) -> bool:
        """It also returns False once the session is being released or deleted."""
        return await self._save(with_snapshot=False)

    async def save_events(self) -> None:
        while self.has_events_to_save and await self.save_record():
            await asyncio.sleep(
                max(_EVENT_SAVE_PAUSE_SECONDS, self._record_bytes / _MAX_BYTES_PER_SECOND)
            )

    async def save_if_due(self) -> None:
        """Saves the record, which also renews the lease, and a snapshot when one is needed."""
        session = self._session
        age = monotonic() - self._snapshot_at
        old = age >= self._resources.settings.snapshot_interval
        lost = self._snapshot_lost or self._store_losses != self._store_losses_at_snapshot
        needs_snapshot = lost or session.needs_snapshot(last_is_old=old)
        stall_changed = (session.seconds_until_stall <= 0) != self._saved_as_stalled
        urgent = session.has_targets or session.announcer.has_unsaved or stall_changed
        may_snapshot = age >= self._snapshot_bytes / _MAX_BYTES_PER_SECOND
        if needs_snapshot and may_snapshot and not self._resources.store.full:
            await self._save(with_snapshot=True)
        elif urgent or monotonic() - self._saved_at >= _IDLE_SAVE_SECONDS:
            await self.save_record()

    async def release(self) -> bool:
        """Saves all that an exact resume needs, and lets go of the lease."""
        self._has_let_go = True
        return await self._save(with_snapshot=True, release=True)

    async def delete(self) -> bool:
        self._has_let_go = True
        async with self._saving:
            try:
                await self._lease.delete(await self._executor.run_inline(self._capture_last_events))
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
            if self._has_let_go and not release:
                return False
            if with_snapshot:
                capture = partial(self._capture_snapshot, final=release)
                checkpoint = await self._executor.run_on_thread(capture)
            else:
                checkpoint = await self._executor.run_inline(self._capture_record)
            try:
                await self._write(checkpoint, release)
            except StoreUnavailable:
                self._snapshot_lost = True  # the store may come back empty
                return False
        self._saved_at = monotonic()
        self._saved_as_stalled = checkpoint.events.stalls_in_seconds <= 0
        return True

    async def _write(self, checkpoint: _Checkpoint, release: bool) -> None:
        record, snapshot, unsaved = checkpoint
        self._record_bytes = len(record)
        try:
            await self._lease.save(record, snapshot, unsaved, release)
        except StoreFull:
            if snapshot is None and not unsaved.new:
                raise
            self._snapshot_lost |= snapshot is not None
            # The record alone may still fit.
            await self._lease.save(record, None, unsaved._replace(new=()), release)
            if release:
                self._resources.meter.add(metrics.EVENTS_DROPPED, amount=len(unsaved.new))
            return
        self._session.announcer.mark_saved(unsaved.first_number + len(unsaved.new))
        if snapshot:
            self._snapshot_at, self._snapshot_lost = monotonic(), False
            self._snapshot_bytes = len(snapshot)
            self._store_losses_at_snapshot = self._store_losses
            self._resources.meter.add(metrics.SNAPSHOTS)

    def _capture_record(self) -> _Checkpoint:
        record = storage.record_message(self._session.record(), self._resources.name)
        return _Checkpoint(record.SerializeToString(), None, self._capture_events(final=False))

    def _capture_snapshot(self, final: bool) -> _Checkpoint:
        message = storage.snapshot_message(self._session.snapshot(final), self._resources.name)
        record = message.record.SerializeToString()
        return _Checkpoint(record, storage.seal(message), self._capture_events(final))

    def _capture_events(self, final: bool) -> EventWrite:
        announcer, stalls_in = self._session.announcer, self._session.seconds_until_stall
        if stalls_in > 0 and not final:
            stalls_in = max(stalls_in, _MIN_STALL_NOTICE_SECONDS)
        first_number, new = announcer.unsaved()
        on_expiry = announcer.closing_events(EndCause.EXPIRED) if new or final else []
        return EventWrite(
            events.serialized(new),
            first_number=first_number,
            on_expiry=events.serialized(on_expiry),
            stalls_in_seconds=stalls_in,
            came_back=events.CAME_BACK,
        )

    def _capture_last_events(self) -> EventWrite:
        first_number, new = self._session.announcer.unsaved()
        closing = self._session.announcer.closing_events(EndCause.CLOSED)
        return EventWrite(events.serialized([*new, *closing]), first_number=first_number)
