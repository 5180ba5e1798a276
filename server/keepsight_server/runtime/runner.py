"""An open session's life: requests in, results out, and back into the store at the end."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial
from time import monotonic

from ..errors import DrainReason, Failure, Reason, Redirect, Refusal, internal_fault
from ..media.frames import EncodedFrame
from ..media.pictures import FrameExcerpt
from ..session.backlog import backlogs_of
from ..session.pending import Command
from ..session.results import CommandResult, FrameResult
from ..session.saved import SessionRecord
from ..telemetry.logs import log
from .checkpointer import Checkpointer
from .executor import SessionExecutor
from .inbox import Inbox
from .interface import (
    Audience,
    Finish,
    Flush,
    Opened,
    Request,
    Response,
    Sender,
    SenderGone,
    SessionMoving,
)
from .opening import HeldSession
from .resources import WorkerResources

_CHECKPOINT_SECONDS = 1.0
_STORE_RETRY_SECONDS = 0.25
_CLOSE_GRACE_SECONDS = 3.0  # for sending the results that are ready when the session is stopped
_WRITE_TIMEOUT_SECONDS = 60.0
_BUSY_TIMEOUT_SECONDS = 0.5  # a listing waits this long for a session that is on a slow frame
_REPLAY_SECONDS = 2.0  # other calls wait this long for a resumed sender to replay its video
_NO_MEMORY = Failure(Reason.OUT_OF_MEMORY, "the worker has no memory left for a frame of this size")


class SessionRunner:
    """It runs in a task of its own, so the session is saved even if the sender's call is cancelled.

    All its methods belong to the event loop.
    """

    def __init__(self, held: HeldSession, sender: Sender, resources: WorkerResources) -> None:
        self.audience: Audience | None = None
        self.created_unix_us = held.session.created_unix_us
        self._key = held.lease.key
        self._session = session = held.session
        self._guard = held.guard
        self._sender = sender
        self._session_ttl = resources.settings.session_ttl
        budget = resources.memory
        self._account = budget.open_account(session, held.reservations)
        self._executor = SessionExecutor(
            session, self._account, held.guard, resources.pool, self._key.principal
        )
        self._checkpointer = Checkpointer(session, self._executor, held.lease, resources)
        self._inbox = Inbox(session.options.keeps_latest, lambda: budget.allows_read_ahead)
        self._wakeup = asyncio.Event()
        self._idle = False
        """Every request has been answered, and the runner waits for the next."""
        self._finish: Finish | None = None
        self._stop_cause: Refusal | SenderGone | None = None
        self._accepting = True
        self._deadline: asyncio.Timeout | None = None
        self._ended = asyncio.Event()
        self._started_at = monotonic()
        self._control_count = 0
        self._event_saver: asyncio.Task[None] | None = None

    @property
    def accepts_requests(self) -> bool:
        return self._accepting

    @property
    def has_ended(self) -> bool:
        return self._ended.is_set()

    async def submit(self, request: Request) -> None:
        """Takes the sender's next request. It returns when there is room for another."""
        if not self._accepting:
            return
        if isinstance(request, EncodedFrame):
            request = self._screened(request)
            is_free = self._idle and not (self._control_count or self._guard.needs_isolation)
            if is_free and self._session.is_quick(request):
                # A camera with no targets is answered here, with no change of task or thread.
                job = partial(self._guard.watch, partial(self._handle, [request]))
                await self._respond(await self._executor.run_inline(job))
                return
        self._inbox.put(request)
        self._account.set_queued(self._inbox.size_bytes)
        self._idle = False
        self._wakeup.set()
        if self._inbox.full:
            await self._inbox.wait_for_room()

    def finish(self, how: Finish) -> None:
        """The sender has no more to send. The session ends once everything is answered."""
        self._finish = how
        self._wakeup.set()

    def stop(self, cause: Refusal | SenderGone) -> None:
        """Ends the session after the request in progress. The client resends the queued ones."""
        if not self._accepting:
            return
        # A traceback would tie the session into a cycle of references, and delay freeing it.
        self._accepting, self._stop_cause = False, cause.with_traceback(None)
        self._wakeup.set()
        if self._deadline:
            grace = 0 if isinstance(cause, SenderGone) else _CLOSE_GRACE_SECONDS
            self._deadline.reschedule(asyncio.get_running_loop().time() + grace)

    async def stop_on_error(self, job: Callable[[], Awaitable[None]]) -> None:
        """Runs a job that the session cannot go on without."""
        try:
            await job()
        except (Refusal, SenderGone) as cause:
            self.stop(cause)
        except Exception:
            log("session failed", logging.ERROR, session=self._key.session_id)
            self.stop(internal_fault())

    async def wait_until_ended(self) -> Refusal | None:
        """Returns what the sender is to be told, or None if it ended the session itself."""
        await self._ended.wait()
        return self._stop_cause if isinstance(self._stop_cause, Refusal) else None

    # For calls other than the sender's.

    @property
    def frame_count(self) -> int:
        return self._session.frame_count

    def recent_results(self) -> tuple[FrameResult, ...]:
        return self._session.recent_results()

    async def control(self, command: Command, checksum: int) -> CommandResult:
        """Carries a command out between two frames, which do not wait for it to be saved.

        After SessionMoving it has been done only if the stored record has its result.
        """

        def handle() -> CommandResult:
            self._check_settled()
            return self._session.handle_control(command, checksum)

        self._control_count += 1
        try:
            result = await self._compute(handle)
            self._wakeup.set()  # a late box may have catching up to do
            durable = result.needs_saving and await self._checkpointer.save_record()
        except Refusal as lease_lost:
            self.stop(lease_lost)
            raise SessionMoving from None
        finally:
            self._control_count -= 1
        if not (durable or self._accepting):
            raise SessionMoving
        return result._replace(durable=durable)

    async def excerpt(self, frame_id: int | None, allow_older: bool) -> FrameExcerpt:
        """Raises a Refusal, or SessionMoving."""

        def take() -> FrameExcerpt:
            self._check_settled()
            return self._session.excerpt(frame_id, allow_older)

        return await self._executor.run_inline(take)

    async def live_record(self) -> SessionRecord | None:
        """The session as it is now, or None if it stays busy."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_BUSY_TIMEOUT_SECONDS):
                return await self._executor.run_inline(self._session.record)
        return None

    # The session's own task.

    async def run(self, opened: Opened, worker_is_draining: Callable[[], bool]) -> None:
        try:
            if self._accepting:
                await self._serve(opened)
            await self._save_or_delete(worker_is_draining)
        except Exception:
            log("session failed", logging.ERROR, session=self._key.session_id)
            self._stop_cause = internal_fault()
        finally:
            await self._executor.close()
            self._mark_ended()

    def _mark_ended(self) -> None:
        self._ended.set()
        if self.audience:
            self.audience.on_session_left()

    def _check_settled(self) -> None:
        just_resumed = monotonic() - self._started_at < _REPLAY_SECONDS
        if not self._accepting or (just_resumed and self._session.awaits_replay):
            raise SessionMoving

    async def _serve(self, opened: Opened) -> None:
        checkpoints = asyncio.create_task(self.stop_on_error(self._checkpoint_regularly))
        try:
            with suppress(TimeoutError):  # `stop` sets the deadline
                async with asyncio.timeout(None) as self._deadline:
                    await self.stop_on_error(partial(self._answer_requests, opened))
        finally:
            self._accepting, self._deadline = False, None
            checkpoints.cancel()

    async def _answer_requests(self, opened: Opened) -> None:
        await self._sender.respond(opened)
        while self._accepting:
            if self._inbox:
                responses = await self._compute(self._handle_next)
                self._account.set_queued(self._inbox.size_bytes)
                self._inbox.announce_room()
                await self._respond(responses)
            elif self._finish:
                await self._answer_held_frames()
                return
            elif self._session.can_catch_up:
                await self._compute(self._session.catch_up)
            else:
                self._idle = True
                self._wakeup.clear()
                await self._wakeup.wait()

    async def _answer_held_frames(self) -> None:
        if held := self._session.held:
            if self._finish is Finish.KEEP:
                # gRPC shows a broken call as a half-close, until a write to it fails. So a write
                # comes first: a flush that nobody receives would spoil the exact resume.
                await self._sender.respond(held)
            await self._respond(await self._compute(partial(self._handle, [Flush()])))

    def _compute[T](self, job: Callable[[], T]) -> Awaitable[T]:
        return self._executor.run_on_thread(partial(self._guard.watch, job))

    def _handle_next(self) -> list[Response]:
        # They are taken only now, so that a frame that came during the wait for a thread counts.
        return self._handle(self._inbox.take()) if self._accepting else []

    def _handle(self, requests: Sequence[Request]) -> list[Response]:
        backlogs = iter(backlogs_of([each for each in requests if isinstance(each, EncodedFrame)]))
        responses: list[Response] = []
        for request in requests:
            if isinstance(request, EncodedFrame):
                self._guard.note_frame(request)
                responses += self._session.handle_frame(request, backlog=next(backlogs))
            elif isinstance(request, Command):
                responses.append(self._session.handle_command(request))
            elif isinstance(request, Flush):
                responses += self._session.flush()
            else:
                responses.append(request)
        return responses

    async def _respond(self, responses: list[Response]) -> None:
        """Every result leaves through here. A command is saved before it is acknowledged."""
        durable = None
        if self._checkpointer.has_events_to_save:
            self._save_events_soon()
        for response in responses:
            if self.audience and isinstance(response, FrameResult) and response.sequence:
                self.audience.show(response)
            elif isinstance(response, CommandResult) and response.needs_saving:
                if durable is None:  # one save covers all the commands of this batch
                    durable = await self._checkpointer.save_record()
                response = response._replace(durable=durable)
            await self._sender.respond(response)

    def _save_events_soon(self) -> None:
        if self._event_saver is None or self._event_saver.done():
            self._event_saver = asyncio.create_task(
                self.stop_on_error(self._checkpointer.save_events)
            )

    def _screened(self, frame: EncodedFrame) -> EncodedFrame:
        """Rejects a frame that has crashed workers, or that there is no memory for."""
        if failure := self._guard.check(frame):
            session_id = self._key.session_id
            log("frame refused", logging.WARNING, session=session_id, cause=failure.message)
            return frame.rejected(failure)
        return frame if self._account.admit_frame(len(frame.data)) else frame.rejected(_NO_MEMORY)

    async def _checkpoint_regularly(self) -> None:
        while self._sender.blocked_seconds < min(_WRITE_TIMEOUT_SECONDS, self._session_ttl):
            await asyncio.sleep(_CHECKPOINT_SECONDS)
            await self._executor.run_inline(self._take_stock)
            await self._checkpointer.save_if_due()
        raise Redirect(DrainReason.NOT_READING, "the client has stopped reading")

    def _take_stock(self) -> None:
        self._account.settle(recount=True)
        self._session.sample_rate()

    async def _save_or_delete(self, worker_is_draining: Callable[[], bool]) -> None:
        """With the store down, the sender is let go, and this tries on in the background."""
        closed = self._finish is Finish.DELETE
        cause = "closed" if closed else str(self._stop_cause or "") or "client left"
        principal, session_id = self._key
        log("stream ended", principal=principal, session=session_id, cause=cause)
        deletes = closed and self._stop_cause is None
        attempt = self._checkpointer.delete if deletes else self._checkpointer.release
        give_up_at = monotonic() + self._session_ttl
        with suppress(Refusal):  # it is another holder's now, or has been deleted
            while not await attempt() and not worker_is_draining() and monotonic() < give_up_at:
                self._mark_ended()
                await asyncio.sleep(_STORE_RETRY_SECONDS)
