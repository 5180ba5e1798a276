"""An open session's stream: requests in, replies out, until something ends it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from keepsight.v1 import tracking_pb2 as pb

from ..api.track_call import ClientGone, Wire
from ..errors import Redirect, Refusal, internal_fault
from ..media.frames import Incoming
from ..session.session import Reply, Request
from ..telemetry.logs import log
from .checkpointer import Keeper
from .inbox import Inbox

T = TypeVar("T")

RENEW_SECONDS = 1.0
_LAST_WORDS_SECONDS = 3.0
_CANCELLATION_SECONDS = 0.1


class Stream:
    def __init__(self, wire: Wire, keeper: Keeper, patience_seconds: float) -> None:
        self.keeper = keeper
        self.closed = False
        """The client has sent Close, so the session is to be deleted."""
        self._wire = wire
        self._patience_seconds = patience_seconds
        budget = keeper.memory.budget
        self._inbox = Inbox(keeper.session.keeps_latest, lambda: budget.allows_read_ahead)
        self._news = asyncio.Event()
        self._all_read = False
        self._caught_up = False
        self._ending: Exception | None = None
        self._deadline: asyncio.Timeout | None = None

    def end(self, cause: Exception) -> None:
        """Ends the stream after the request in hand. Those still queued are for a resend."""
        if self._ending is None:
            self._ending = cause
            self._news.set()
            if self._deadline and not self._deadline.expired():
                grace = 0 if isinstance(cause, ClientGone) else _LAST_WORDS_SECONDS
                self._deadline.reschedule(asyncio.get_running_loop().time() + grace)

    async def run(self, opened: pb.Opened) -> Exception | None:
        """Returns what ended the stream, or None if the client did, with everything answered."""
        helpers = [asyncio.create_task(self._guard(job)) for job in (self._read, self._renew)]
        try:
            async with asyncio.timeout(None) as self._deadline:
                await self._guard(partial(self._answer_requests, opened))
        except TimeoutError:
            pass  # set off by `end`
        finally:
            self._deadline = None
            for helper in helpers:
                helper.cancel()
        return self._ending

    async def _guard(self, job: Callable[[], Awaitable[None]]) -> None:
        try:
            await job()
        except (Refusal, ClientGone) as cause:
            self.end(cause.with_traceback(None))
        except Exception:
            log("session failed", logging.ERROR, session=self.keeper.session.session_id)
            self.end(internal_fault())

    async def _answer_requests(self, opened: pb.Opened) -> None:
        inbox, keeper, session = self._inbox, self.keeper, self.keeper.session

        def handle() -> list[Reply]:
            # Taken only now, so that a frame that came during the wait for a thread counts.
            return [] if self._ending else session.handle(inbox.take())

        await self._wire.write(pb.TrackResponse(opened=opened).SerializeToString())
        while self._ending is None:
            if inbox.requests:
                replies = await self._work(handle)
                keeper.memory.set_queued(inbox.size_bytes)
                inbox.announce_room()
                await self._send(replies)
            elif self._all_read:
                await self._flush()
                return
            elif session.catching_up:
                await self._work(session.catch_up)
            else:
                self._caught_up = True
                self._news.clear()
                await self._news.wait()

    async def _flush(self) -> None:
        session = self.keeper.session
        if session.source.held and not self.closed:
            # A broken call first reads as a half-close. A flush would spoil its exact resume.
            await asyncio.sleep(_CANCELLATION_SECONDS)
        if session.source.held:
            await self._send(await self._work(lambda: session.handle([pb.Flush()])))

    def _work(self, job: Callable[[], T], quick: bool = False) -> Awaitable[T]:
        return self.keeper.use(partial(self.keeper.guard.watch, job), quick)

    def _screen(self, frame: Incoming) -> None:
        """Fails a frame that must not be tried. It keeps its place, for its answer."""
        refusal = self.keeper.guard.refusal_of(frame)
        if refusal:
            session_id = self.keeper.session.session_id
            log("frame refused", logging.WARNING, session=session_id, cause=str(refusal))
        elif not self.keeper.memory.admit_frame(len(frame.data)):
            message = "the worker has no memory left for a frame of this size"
            refusal = Refusal(pb.ERROR_REASON_OUT_OF_MEMORY, message)
        if refusal:
            frame.data, frame.error = b"", refusal.to_message()

    async def _send(self, replies: list[Reply]) -> None:
        durable = None
        for reply in replies:
            if isinstance(reply, pb.CommandResult):
                response = pb.TrackResponse(command_result=reply)
                if not reply.HasField("error"):
                    durable = await self.keeper.save() if durable is None else durable
                    response.command_result.durable = durable
                reply = response.SerializeToString()
            await self._wire.write(reply)

    async def _read(self) -> None:
        while not self._all_read:
            # No variable holds the message, or an idle stream would keep its last frame for good.
            await self._accept(await self._wire.read())
            if self._inbox.full:
                await self._inbox.wait_for_room()

    async def _accept(self, request: Request | pb.Open | pb.Close | None) -> None:
        keeper, session = self.keeper, self.keeper.session
        if request is None or isinstance(request, pb.Close):
            self.closed, self._all_read = request is not None, True
            self._news.set()
            return
        if isinstance(request, Incoming):
            self._screen(request)
        elif isinstance(request, pb.Open):
            request = Refusal(pb.ERROR_REASON_OUT_OF_ORDER, "the session is open already")
        if self._caught_up and not keeper.guard.needs_isolation and session.is_quick(request):
            # A camera with no targets is answered here, with no change of task or thread.
            await self._send(await self._work(partial(session.handle, [request]), quick=True))
            return
        self._inbox.put(request)
        keeper.memory.set_queued(self._inbox.size_bytes)
        self._caught_up = False
        self._news.set()

    async def _renew(self) -> None:
        while self._wire.blocked_seconds < self._patience_seconds:
            await asyncio.sleep(RENEW_SECONDS)
            await self.keeper.renew()
        raise Redirect(pb.DRAIN_REASON_UNSPECIFIED, "the client has stopped reading")
