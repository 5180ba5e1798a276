"""Turns an Open into a session that this worker holds."""

import uuid
from collections.abc import Awaitable, Callable
from functools import partial

from google.protobuf.message import DecodeError

from keepsight.storage.v1 import storage_pb2 as stored
from keepsight.v1 import tracking_pb2 as pb

from ..errors import Refusal, session_not_found
from ..limits import MAX_IN_FLIGHT, MAX_MESSAGE_BYTES, check_name
from ..media.decoding import MAX_PIXELS
from ..session import saving
from ..session.options import completed, still_valid
from ..session.restoring import restore
from ..session.session import Session
from ..settings import Settings
from ..store import Key
from .admission import check_detached_sessions
from .checkpointer import Keeper
from .crash_guard import CrashGuard
from .crashes import read_crashes, session_digest
from .lease import Lease, Stored
from .resources import Resources

_RESUMING = (pb.OPEN_MODE_RESUME, pb.OPEN_MODE_RECONNECT)


def session_key(principal: str, request: pb.Open) -> Key:
    check_name("the session id", request.session_id)
    check_name("the holder id", request.holder_id)
    if request.mode not in pb.OpenMode.values():
        raise Refusal(pb.ERROR_REASON_INVALID_REQUEST, "the open mode is unknown")
    if request.mode in _RESUMING and not request.session_id:
        raise Refusal(pb.ERROR_REASON_INVALID_REQUEST, "a resume needs the session's id")
    return Key(principal, request.session_id or str(uuid.uuid4()))


async def open_session(
    resources: Resources, key: Key, request: pb.Open, evict: Callable[[], Awaitable[None]]
) -> tuple[Keeper, pb.Opened]:
    """Creates or resumes. `evict` ends the stream that has the session on this worker, if any."""
    lease = Lease(resources.store, key, request.holder_id, resources.settings)

    def build(options: pb.SessionSettings) -> Session:
        return Session(key.session_id, completed(options), resources.settings, resources.meter)

    def resume(found: Stored) -> tuple[Session, "pb.Resume.ValueType"]:
        saved = _read_record(key, found.record)
        session = build(still_valid(saved.session.settings))
        last_result = request.last_result if request.HasField("last_result") else None
        how = restore(session, saved, found.snapshot, found.released, last_result)
        return session, pb.RESUME_AT_NEXT_KEYFRAME if request.keyframe_lost else how

    async def create() -> Session | None:
        session = await resources.pool.run(lambda: build(request.settings), key.principal)
        if await resources.store.read(lambda store: store.read(key)):
            return None  # limits on new sessions must not stop a resume
        await check_detached_sessions(resources, key.principal)
        record = saving.record(session, resources.name).SerializeToString()
        return session if await lease.create(record) else None

    while True:  # again only if the session vanishes between the two attempts
        if request.mode not in _RESUMING and (created := await create()):
            session, how = created, pb.RESUME_CREATED
            break
        if found := await lease.take(request.mode, evict):
            session, how = await resources.pool.run(lambda: resume(found), key.principal)
            break
        if request.mode in _RESUMING:
            raise session_not_found(key.session_id)

    opened = pb.Opened(
        session_id=key.session_id,
        resume=how,
        settings=session.options,
        limits=_limits(resources.settings),
        last_frame_id=session.last_frame_id,
        last_command_id=session.commands.last_id,
        targets=saving.every_target(saving.record(session, resources.name)),
        worker=resources.name,
    )
    guard = await _crash_guard(resources, key, session, resumed=how != pb.RESUME_CREATED)
    return Keeper(session, lease, guard, resources), opened


async def _crash_guard(
    resources: Resources, key: Key, session: Session, resumed: bool
) -> CrashGuard:
    digest = session_digest(key, session.created_unix_us)
    crashes = await resources.store.read(partial(read_crashes, digest=digest)) if resumed else []
    return CrashGuard(resources.peers.frames_in_hand[resources.index], digest, crashes)


def _read_record(key: Key, data: bytes) -> stored.Record:
    try:
        return stored.Record.FromString(data)
    except DecodeError:
        message = f"the record of session {key.session_id!r} is damaged; delete the session"
        raise Refusal(pb.ERROR_REASON_INTERNAL, message) from None


def _limits(settings: Settings) -> pb.Limits:
    return pb.Limits(
        max_message_bytes=MAX_MESSAGE_BYTES,
        max_targets=settings.max_targets,
        max_in_flight=MAX_IN_FLIGHT,
        max_picture_pixels=MAX_PIXELS,
        history_seconds=settings.history_seconds,
        session_ttl_seconds=settings.session_ttl,
        takes_capture_times=True,
    )
