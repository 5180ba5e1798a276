"""Writes a session down: the record, which must last, and the snapshot, which is a cache."""

import time
import zlib
from time import perf_counter

from google.protobuf.message import DecodeError

from keepsight.storage.v1 import storage_pb2 as stored
from keepsight.v1 import tracking_pb2 as pb

from ..media.frames import size_message
from .session import Session

SNAPSHOT_VERSION = 1
_CHECKSUM_BYTES = 4
_PARTING_FRAME_BYTES = 4 << 20


def record(session: Session, worker: str) -> stored.Record:
    targets = session.targets
    arrival = session.last_arrival
    saved = stored.Record(
        session=pb.Session(
            session_id=session.session_id,
            settings=session.options,
            worker=worker,
            created_unix_us=session.created_unix_us,
            last_frame_id=session.last_frame_id,
            last_frame_age_seconds=None if arrival is None else perf_counter() - arrival,
            frame_count=session.frame_count,
            skipped_frame_count=session.skipped_count,
        ),
        saved_unix_us=time.time_ns() // 1000,
        tracked_frame_id=targets.frame_id,
        size=size_message(targets.size) if targets.size else None,
    )
    session.commands.save(saved)
    targets.save(saved, session.timeline.clock.now)
    return saved


def every_target(saved: stored.Record) -> list[pb.Target]:
    """The targets being tracked, and those that wait for their first frame."""
    adds = [each.command for each in saved.waiting if each.command.HasField("add")]
    waiting = [pb.Target(target_id=command.target_id, box=command.add.box) for command in adds]
    return [*saved.session.targets, *waiting]


def seconds_since(saved: stored.Record) -> float:
    return max(time.time() - saved.saved_unix_us / 1e6, 0.0)


def snapshot(session: Session, saved: stored.Record, parting: bool) -> bytes:
    """`parting` adds what only an exact resume can use."""
    state = stored.Snapshot(
        version=SNAPSHOT_VERSION,
        record=saved,
        trackers=session.targets.group.snapshot(),
    )
    session.timeline.save(state, with_frames=parting)
    if parting:
        for frame_id, response in session.replies.items():
            state.replies.add(frame_id=frame_id, response=response)
        if session.options.codec == pb.CODEC_IMAGES:  # a client replays video itself
            frames = list(session.source.history.newest(_PARTING_FRAME_BYTES))
            state.frames.extend(frame.as_still() for frame in reversed(frames))
    session.targets.learned = session.targets.new_appearance = False
    return seal(state)


def seal(state: stored.Snapshot) -> bytes:
    body = state.SerializeToString()
    return _checksum(body) + body


def read_snapshot(data: bytes) -> stored.Snapshot | None:
    """Returns None for one that is missing, damaged or of another version."""
    body = data[_CHECKSUM_BYTES:]
    if data[:_CHECKSUM_BYTES] != _checksum(body):
        return None
    try:
        state = stored.Snapshot.FromString(body)
    except DecodeError:
        return None
    return state if state.version == SNAPSHOT_VERSION else None


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES)
