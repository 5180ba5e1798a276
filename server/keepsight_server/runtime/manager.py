"""One worker's sessions, from admission until each is back in the store."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from time import monotonic

from keepsight.storage.v1 import storage_pb2 as stored
from keepsight.v1 import tracking_pb2 as pb

from ..api.track_call import ClientGone, Wire
from ..errors import Refusal, internal_fault, session_superseded, shutting_down
from ..store import Key
from ..telemetry import metrics
from ..telemetry.logs import log
from .admission import Admission
from .opening import open_session, session_key
from .resources import Resources
from .runner import RENEW_SECONDS, Stream

_PATIENCE_SECONDS = 60.0
_OPEN_OUTCOMES = {
    pb.ERROR_REASON_DRAINING: "redirected",
    pb.ERROR_REASON_SESSION_NOT_FOUND: "not_found",
    pb.ERROR_REASON_TOO_MANY_SESSIONS: "exhausted",
}


@dataclass(eq=False)
class _Tenancy:
    """One call's hold on a session. It outlives a cancelled call, to save the session."""

    key: Key
    stream: Stream | None = None
    ending: Exception | None = None
    over: asyncio.Event = field(default_factory=asyncio.Event)

    def end(self, cause: Exception) -> None:
        if self.stream:
            self.stream.end(cause)
        else:
            self.ending = self.ending or cause


class Registry:
    def __init__(self, resources: Resources, admission: Admission) -> None:
        self._resources = resources
        self._admission = admission
        self._tenancies: dict[_Tenancy, asyncio.Task[None]] = {}
        self._open: dict[Key, _Tenancy] = {}
        self._draining = False

    async def serve(self, wire: Wire, principal: str) -> None:
        """Runs one Track call. Raises the Refusal that ends it, unless it ends with OK."""
        request = await wire.read_open()
        try:
            tenancy = _Tenancy(session_key(principal, request))
            self._admit(tenancy.key, request)
        except Refusal as refusal:
            self._count_refusal(refusal)
            raise
        self._tenancies[tenancy] = asyncio.create_task(self._host(tenancy, wire, request))
        self._admission.enter(principal)
        try:
            await tenancy.over.wait()
        except asyncio.CancelledError:
            tenancy.end(ClientGone())
            raise
        ending, tenancy.ending = tenancy.ending, None
        if isinstance(ending, Refusal):
            raise ending

    async def live_record(self, key: Key) -> stored.Record | None:
        """The session as it is now, if it is open on this worker and not stuck on a frame."""
        stream = self._open[key].stream if key in self._open else None
        return await stream.keeper.record() if stream else None

    async def end(self, key: Key, cause: Exception) -> None:
        """Ends that session's stream, if this worker has it, and waits until it is let go."""
        if tenancy := self._open.get(key):
            tenancy.end(cause)
            await tenancy.over.wait()

    async def drain(self) -> None:
        self._draining = True
        for tenancy in self._tenancies:
            tenancy.end(shutting_down())
        await asyncio.gather(*self._tenancies.values())

    def _admit(self, key: Key, request: pb.Open) -> None:
        if self._draining:
            raise shutting_down()
        if key not in self._open:  # or else it takes the place of the stream that is here
            self._admission.check(key.principal, request)

    async def _host(self, tenancy: _Tenancy, wire: Wire, request: pb.Open) -> None:
        key, resources = tenancy.key, self._resources
        try:
            evict = partial(self.end, key, session_superseded(key.session_id))
            keeper, opened = await open_session(resources, key, request, evict)
            patience = min(_PATIENCE_SECONDS, resources.settings.session_ttl)
            await self._run(tenancy, Stream(wire, keeper, patience), opened)
        except Refusal as refusal:
            self._count_refusal(refusal)
            tenancy.ending = refusal.with_traceback(None)
        except Exception:
            log("session failed", logging.ERROR, session=key.session_id)
            tenancy.ending = internal_fault()
        finally:
            if tenancy.stream:
                await tenancy.stream.keeper.close()
            tenancy.stream = None
            del self._tenancies[tenancy]
            self._admission.leave(key.principal)
            self._vacate(tenancy)

    async def _run(self, tenancy: _Tenancy, stream: Stream, opened: pb.Opened) -> None:
        key, how = tenancy.key, metrics.RESUME_LABELS[opened.resume]
        if former := self._open.get(key):
            former.end(session_superseded(key.session_id))
        self._open[key], tenancy.stream = tenancy, stream
        self._resources.meter.add(metrics.OPENS, how)
        log("session opened", principal=key.principal, session=key.session_id, resume=how)
        tenancy.ending = tenancy.ending or await stream.run(opened)
        cause = "closed" if stream.closed else str(tenancy.ending or "") or "client left"
        log("stream ended", principal=key.principal, session=key.session_id, cause=cause)
        await self._put_away(tenancy, stream)

    async def _put_away(self, tenancy: _Tenancy, stream: Stream) -> None:
        """Saves or deletes the session. With the store down, the call ends and this tries on."""
        keeper = stream.keeper
        closed = stream.closed and tenancy.ending is None
        attempt = keeper.delete if closed else partial(keeper.save, release=True)
        give_up_at = monotonic() + self._resources.settings.session_ttl
        with suppress(Refusal):  # it is another holder's now, or deleted
            while not await attempt() and not self._draining and monotonic() < give_up_at:
                self._vacate(tenancy)
                await asyncio.sleep(RENEW_SECONDS / 4)

    def _vacate(self, tenancy: _Tenancy) -> None:
        if self._open.get(tenancy.key) is tenancy:
            del self._open[tenancy.key]
        tenancy.over.set()

    def _count_refusal(self, refusal: Refusal) -> None:
        self._resources.meter.add(metrics.OPENS, _OPEN_OUTCOMES.get(refusal.reason, "refused"))
