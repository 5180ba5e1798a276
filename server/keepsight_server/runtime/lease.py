"""The right to write one session. Taking it fences off whoever had it."""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import NamedTuple

from ..errors import Reason, Refusal, session_not_found, session_superseded
from ..store import DELETED, Entry, EventWrite, Key, Store
from ..store.leases import holder_of, new_lease
from .interface import OpenMode
from .resources import WorkerResources

_POLL_SECONDS = 0.03  # while waiting for the former holder to let go
# A holder renews every few seconds. This keeps a short time to live from expiring an open session.
_HELD_MARGIN_SECONDS = 30


class StoredSession(NamedTuple):
    record: bytes
    snapshot: bytes
    released: bool
    """The former holder saved the session and let go of it."""


class Lease:
    """Any call may raise StoreUnavailable."""

    def __init__(self, resources: WorkerResources, key: Key, holder_id: str) -> None:
        settings = resources.settings
        self.key = key
        self.rollbacks = 0
        """How often the store was found to have gone back to an older save."""
        self._store = resources.store
        self._holder_id = holder_id
        self._relay_address = resources.relay_address
        self._token = new_lease(holder_id, self._relay_address)
        self._ttl = settings.session_ttl
        self._held_ttl = settings.session_ttl + _HELD_MARGIN_SECONDS
        self._resume_wait = settings.resume_wait

    async def create(self, record: bytes, events: EventWrite) -> bool:
        """Returns False if the session exists."""
        entry = Entry(self._token, True, record)
        return await self._store.write(
            lambda store: store.write(self.key, DELETED, entry, b"", self._held_ttl, events)
        )

    async def take(
        self, mode: OpenMode, evict: Callable[[], Awaitable[None]]
    ) -> StoredSession | None:
        """Returns None if there is no session. `evict` stops its runner on this worker."""
        deadline = monotonic() + self._resume_wait
        while entry := await self._store.read(lambda store: store.read(self.key)):
            self._check_claim(entry, mode)
            if entry.held and monotonic() < deadline:
                await evict()
                await asyncio.sleep(_POLL_SECONDS)
                continue
            self._token = new_lease(self._holder_id, self._relay_address, replacing=entry.lease)
            if taken := await self._store.write(
                lambda store: store.take(self.key, entry.lease, self._token, self._held_ttl)
            ):
                return StoredSession(*taken, released=not entry.held)
        return None

    async def save(
        self, record: bytes, snapshot: bytes | None, events: EventWrite, release: bool
    ) -> None:
        """Raises a Refusal if the session is no longer this holder's."""
        entry = Entry(self._token, not release, record)
        ttl = self._ttl if release else self._held_ttl
        events = events._replace(writer=self._token)
        await self._write(
            lambda store, lease: store.write(self.key, lease, entry, snapshot, ttl, events)
        )

    async def delete(self, events: EventWrite) -> None:
        events = events._replace(writer=self._token)
        await self._write(lambda store, lease: store.delete(self.key, lease, self._ttl, events))

    async def _write(self, attempt: Callable[[Store, str], bool]) -> None:
        """`attempt` writes if the store has the lease that it is given."""

        def write(store: Store) -> None:
            expected = self._token
            while not attempt(store, expected):
                found = store.peek(self.key)
                if found and not found.predates(self._token):
                    lost = session_not_found if found.lease == DELETED else session_superseded
                    raise lost(self.key.session_id)
                # Nobody has taken the session: the store has forgotten that this holder did.
                expected = found.lease if found else self._token
                self.rollbacks += 1

        await self._store.write(write)

    def _check_claim(self, entry: Entry, mode: OpenMode) -> None:
        if mode in (OpenMode.RESUME, OpenMode.CREATE_OR_RESUME):
            return
        same_holder = holder_of(entry.lease) == self._holder_id
        if mode is OpenMode.RECONNECT:
            if not same_holder:
                raise session_superseded(self.key.session_id)
        elif not (same_holder and self._holder_id):
            message = f"session {self.key.session_id!r} exists; resume it, or delete it first"
            raise Refusal(Reason.SESSION_EXISTS, message)
