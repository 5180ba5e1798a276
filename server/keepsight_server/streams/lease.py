"""The right to write one session. Taking it fences off whoever had it."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import NamedTuple

from keepsight.v1 import tracking_pb2 as pb

from ..errors import Refusal, session_not_found, session_superseded
from ..settings import Settings
from ..store import DELETED, Entry, Key, StoreClient

_POLL_SECONDS = 0.03
# A holder renews every few seconds. This keeps a short time to live from expiring an open session.
_HELD_MARGIN_SECONDS = 30


class Stored(NamedTuple):
    record: bytes
    snapshot: bytes
    released: bool


class Lease:
    """Any call may raise StoreUnavailable."""

    def __init__(self, store: StoreClient, key: Key, holder_id: str, settings: Settings) -> None:
        self.key = key
        self._store = store
        self._holder_id = holder_id
        self._token = f"{secrets.token_hex(8)}:{holder_id}"
        self._ttl = settings.session_ttl
        self._held_ttl = settings.session_ttl + _HELD_MARGIN_SECONDS
        self._resume_wait = settings.resume_wait

    async def create(self, record: bytes) -> bool:
        """Returns False if the session exists."""
        entry = Entry(self._token, True, record)
        return await self._store.call(
            lambda store: store.write(self.key, DELETED, entry, b"", self._held_ttl)
        )

    async def take(
        self, mode: "pb.OpenMode.ValueType", evict: Callable[[], Awaitable[None]]
    ) -> Stored | None:
        """Returns None if there is no session. `evict` ends its stream on this worker, if any."""
        deadline = monotonic() + self._resume_wait
        while entry := await self._store.call(lambda store: store.read(self.key)):
            self._check_claim(entry, mode)
            if entry.held and monotonic() < deadline:
                await evict()
                await asyncio.sleep(_POLL_SECONDS)
            elif taken := await self._store.call(
                lambda store: store.take(self.key, entry.lease, self._token, self._held_ttl)
            ):
                return Stored(*taken, released=not entry.held)
        return None

    async def save(self, record: bytes, snapshot: bytes | None, release: bool = False) -> None:
        """Raises a Refusal if the session is no longer this holder's."""
        entry = Entry(self._token, not release, record)
        ttl = self._ttl if release else self._held_ttl
        if not await self._store.call(
            lambda store: store.write(self.key, self._token, entry, snapshot, ttl)
        ):
            raise await self._loss()

    async def delete(self) -> None:
        if not await self._store.call(lambda store: store.delete(self.key, self._token, self._ttl)):
            raise await self._loss()

    async def _loss(self) -> Refusal:
        if await self._store.call(lambda store: store.read(self.key)):
            return session_superseded(self.key.session_id)
        return session_not_found(self.key.session_id)

    def _check_claim(self, entry: Entry, mode: "pb.OpenMode.ValueType") -> None:
        if mode in (pb.OPEN_MODE_RESUME, pb.OPEN_MODE_CREATE_OR_RESUME):
            return
        same_holder = entry.lease.partition(":")[2] == self._holder_id
        if mode == pb.OPEN_MODE_RECONNECT:
            if not same_holder:
                raise session_superseded(self.key.session_id)
        elif not (same_holder and self._holder_id):
            message = f"session {self.key.session_id!r} exists; resume it, or delete it first"
            raise Refusal(pb.ERROR_REASON_SESSION_EXISTS, message)
