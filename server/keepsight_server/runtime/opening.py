"""Creates a session, or takes its lease and restores it from the store."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from ..errors import Reason, Refusal, session_not_found
from ..messages import events, storage
from ..session.events import EndCause
from ..session.options import SessionOptions
from ..session.results import Resume
from ..session.session import Session
from ..store import EventWrite, Key
from .admission import check_detached_sessions
from .crash_guard import CrashGuard
from .crashes import read_crashes, session_digest
from .interface import OpenRequest
from .lease import Lease, StoredSession
from .memory import Reservations
from .resources import WorkerResources


class HeldSession(NamedTuple):
    """A session whose lease this worker holds, ready for a runner."""

    session: Session
    lease: Lease
    guard: CrashGuard
    reservations: Reservations


async def create_or_resume(
    resources: WorkerResources, key: Key, request: OpenRequest, evict: Callable[[], Awaitable[None]]
) -> tuple[HeldSession, Resume]:
    """Raises a Refusal. `evict` stops the runner that has the session on this worker, if any."""
    lease = Lease(resources, key, request.holder_id)
    reservations = Reservations(resources.memory)

    def new_session(options: SessionOptions) -> Session:
        settings, meter = resources.settings, resources.meter
        return Session(key.session_id, options, settings, meter, reservations.reserve)

    while True:  # it goes round again only if the session vanishes between the two attempts
        if request.mode.may_create:
            session = await resources.pool.run(partial(new_session, request.options), key.principal)
            if await _store_new(resources, lease, session):
                resume = Resume.CREATED
                break
        if found := await lease.take(request.mode, evict):
            restore = partial(_restore, found, request, new_session)
            session, resume = await resources.pool.run(restore, key.principal)
            break
        if not request.mode.may_create:
            raise session_not_found(key.session_id)

    guard = await _crash_guard(resources, key, session, resumed=resume is not Resume.CREATED)
    return HeldSession(session, lease, guard, reservations), resume


async def _store_new(resources: WorkerResources, lease: Lease, session: Session) -> bool:
    """Returns False if a session of that id exists."""
    if await resources.store.read(lambda store: store.read(lease.key)):
        return False  # this comes first, since a limit on new sessions must not stop a resume
    await check_detached_sessions(resources, lease.key.principal)
    record = storage.record_message(session.record(), resources.name)
    opened = EventWrite(
        [events.OPENED],
        on_expiry=events.serialized(session.announcer.closing_events(EndCause.EXPIRED)),
        stalls_in_seconds=session.seconds_until_stall,
    )
    return await lease.create(record.SerializeToString(), opened)


def _restore(
    found: StoredSession, request: OpenRequest, new_session: Callable[[SessionOptions], Session]
) -> tuple[Session, Resume]:
    record = storage.read_record(found.record)
    if record is None:
        message = f"the record of session {request.session_id!r} is damaged; delete the session"
        raise Refusal(Reason.INTERNAL, message)
    session = new_session(record.options.without_outdated_parameters())
    snapshot = storage.read_snapshot(found.snapshot)
    resume = session.restore(record, snapshot, found.released, request.last_result)
    return session, Resume.AT_NEXT_KEYFRAME if request.keyframe_lost else resume


async def _crash_guard(
    resources: WorkerResources, key: Key, session: Session, resumed: bool
) -> CrashGuard:
    digest = session_digest(key, session.created_unix_us)
    crashes = await resources.store.read(partial(read_crashes, digest=digest)) if resumed else []
    return CrashGuard(resources.shared.frames_in_progress[resources.index], digest, crashes)
