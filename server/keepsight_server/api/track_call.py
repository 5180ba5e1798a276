"""One Track call: it passes the client's requests to a session's runner, and writes the answers."""

import asyncio
from contextlib import suppress
from functools import partial
from time import monotonic

import grpc

from keepsight.v1 import tracking_pb2 as pb

from ..errors import Reason, Redirect, Refusal
from ..limits import OPEN_TIMEOUT_SECONDS
from ..runtime.interface import Finish, Response, SenderGone
from ..runtime.manager import SessionManager
from ..runtime.resources import WorkerResources
from ..runtime.runner import SessionRunner
from ..telemetry import metrics
from . import track_messages
from .access import Context

TRANSPORT_ERRORS = (grpc.aio.BaseError, asyncio.InvalidStateError)
_REFUSED_OPEN_LABELS = {
    Reason.DRAINING: "redirected",
    Reason.SESSION_NOT_FOUND: "not_found",
    Reason.TOO_MANY_SESSIONS: "exhausted",
}


class TrackCall:
    """To the runner it is the session's Sender."""

    def __init__(
        self, context: Context, manager: SessionManager, resources: WorkerResources
    ) -> None:
        self._context = context
        self._manager = manager
        self._resources = resources
        self._writing_since: float | None = None

    @property
    def blocked_seconds(self) -> float:
        return 0.0 if self._writing_since is None else monotonic() - self._writing_since

    async def respond(self, response: Response) -> None:
        await self._write(track_messages.response_message(response, self._resources))

    async def serve(self, principal: str) -> Refusal | None:
        """Returns what the call is to fail with, or None if it ends with OK."""
        try:
            runner = await self._open(principal)
        except Refusal as refused:
            await self._announce_redirect(refused)
            return refused
        reader = asyncio.create_task(runner.stop_on_error(partial(self._read_requests, runner)))
        try:
            refusal = await runner.wait_until_ended()
        except asyncio.CancelledError:
            runner.stop(SenderGone())
            raise
        finally:
            reader.cancel()
        await self._announce_redirect(refusal)
        return refusal

    async def _open(self, principal: str) -> SessionRunner:
        try:
            async with asyncio.timeout(OPEN_TIMEOUT_SECONDS):
                message = track_messages.parse_first(await self._read())
        except TimeoutError:
            problem = f"no Open came within {OPEN_TIMEOUT_SECONDS} s"
            raise Refusal(Reason.OPEN_TIMEOUT, problem) from None
        try:
            return await self._manager.open(principal, track_messages.read_open(message), self)
        except Refusal as refusal:
            outcome = _REFUSED_OPEN_LABELS.get(refusal.reason, "refused")
            self._resources.meter.add(metrics.OPENS, outcome)
            raise

    async def _read_requests(self, runner: SessionRunner) -> None:
        while runner.accepts_requests:
            request = track_messages.read_request(await self._read())
            if isinstance(request, Finish):
                runner.finish(request)
                return
            await runner.submit(request)
            del request  # or an idle stream would keep its last frame in memory

    async def _announce_redirect(self, refusal: Refusal | None) -> None:
        if isinstance(refusal, Redirect) and self._writing_since is None:
            with suppress(SenderGone):
                await self._write(track_messages.draining_message(refusal.why))

    async def _read(self) -> bytes | None:
        """Returns None when the client has no more to send, or has gone."""
        try:
            data = await self._context.read()
        except TRANSPORT_ERRORS:
            return None
        return data if isinstance(data, bytes) else None

    async def _write(self, message: pb.TrackResponse) -> None:
        self._writing_since = monotonic()
        try:
            await self._context.write(message.SerializeToString())
        except TRANSPORT_ERRORS as error:
            raise SenderGone from error
        self._writing_since = None
