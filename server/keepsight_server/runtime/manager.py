"""One worker's sessions, from admission until each is back in the store."""

import asyncio
import logging
import uuid
from functools import partial

from ..errors import Refusal, internal_fault, session_superseded, shutting_down
from ..store import Key
from ..telemetry import metrics
from ..telemetry.logs import log
from .admission import Admission
from .interface import Opened, OpenRequest, Sender, SenderGone
from .opening import create_or_resume
from .resources import WorkerResources
from .runner import SessionRunner


class SessionManager:
    """Starts a runner for each session, and finds it for any call that needs it."""

    def __init__(self, resources: WorkerResources, admission: Admission) -> None:
        self._resources = resources
        self._admission = admission
        self._runners: dict[Key, SessionRunner] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._draining = False

    async def open(self, principal: str, request: OpenRequest, sender: Sender) -> SessionRunner:
        """Creates or resumes a session, whose results then go to `sender`. Raises a Refusal."""
        key = Key(principal, request.session_id or str(uuid.uuid4()))
        if self._draining:
            raise shutting_down()
        if self.find(key) is None:  # or else the new runner takes that one's place
            self._admission.check(principal, request)
        self._admission.enter(principal)
        started: asyncio.Future[SessionRunner] = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(self._open_and_run(key, request, sender, started))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.remove)
        try:
            return await asyncio.shield(started)
        except asyncio.CancelledError:
            started.add_done_callback(_stop_abandoned)
            raise

    def find(self, key: Key) -> SessionRunner | None:
        """The session's runner, if the session is open on this worker."""
        runner = self._runners.get(key)
        return None if runner is None or runner.has_ended else runner

    async def stop(self, key: Key, cause: Refusal) -> None:
        """Stops that session, if this worker has it, and waits until it has been let go."""
        if runner := self.find(key):
            runner.stop(cause)
            await runner.wait_until_ended()

    async def drain(self) -> None:
        """Refuses new sessions, and returns when the open ones are saved."""
        self._draining = True
        for runner in self._runners.values():
            runner.stop(shutting_down())
        await asyncio.gather(*self._tasks)

    async def _open_and_run(
        self, key: Key, request: OpenRequest, sender: Sender, started: asyncio.Future[SessionRunner]
    ) -> None:
        try:
            runner, opened = await self._new_runner(key, request, sender)
        except Refusal as refusal:
            started.set_exception(refusal.with_traceback(None))
        except Exception:
            log("session failed", logging.ERROR, session=key.session_id)
            started.set_exception(internal_fault())
        else:
            started.set_result(runner)
            await self._run(key, runner, opened)
        finally:
            self._admission.leave(key.principal)

    async def _new_runner(
        self, key: Key, request: OpenRequest, sender: Sender
    ) -> tuple[SessionRunner, Opened]:
        evict = partial(self.stop, key, session_superseded(key.session_id))
        held, resume = await create_or_resume(self._resources, key, request, evict)
        opened = Opened(resume, held.session.record())
        return SessionRunner(held, sender, self._resources), opened

    async def _run(self, key: Key, runner: SessionRunner, opened: Opened) -> None:
        if former := self._runners.get(key):
            former.stop(session_superseded(key.session_id))
        if self._draining:
            runner.stop(shutting_down())
        self._runners[key] = runner
        self._resources.meter.add(metrics.OPENS, opened.resume)
        resume = opened.resume.value
        log("session opened", principal=key.principal, session=key.session_id, resume=resume)
        try:
            await runner.run(opened, worker_is_draining=lambda: self._draining)
        finally:
            if self._runners.get(key) is runner:
                del self._runners[key]


def _stop_abandoned(started: asyncio.Future[SessionRunner]) -> None:
    """For a session whose sender went away while it was being opened."""
    if started.exception() is None:
        started.result().stop(SenderGone())
