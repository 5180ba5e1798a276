"""What the store holds: a session's record and its snapshot, as storage.proto defines them."""

import zlib

from google.protobuf.message import DecodeError

from keepsight.storage.v1 import storage_pb2 as stored
from keepsight.v1 import tracking_pb2 as pb

from ..session.commands import SavedCommands
from ..session.pending import CommandState, SavedCommand
from ..session.pipeline import Progress
from ..session.result_cache import ControlResult
from ..session.saved import SessionRecord, SessionSnapshot
from ..session.target_record import SavedTarget
from ..session.targets import SavedTargets
from ..session.timeline import FrameStamp, SavedTimeline
from . import events, requests, results

SNAPSHOT_VERSION = 1
_CHECKSUM_BYTES = 4


def record_message(record: SessionRecord, worker: str) -> stored.Record:
    progress, targets, commands = record.progress, record.targets, record.commands
    message = stored.Record(
        session=pb.Session(
            session_id=record.session_id,
            settings=requests.options_message(record.options),
            worker=worker,
            created_unix_us=record.created_unix_us,
            last_frame_id=progress.last_frame_id,
            last_frame_age_seconds=progress.last_frame_age_seconds,
            frame_count=progress.frame_count,
            skipped_frame_count=progress.skipped_count,
            frame_rate=progress.frame_rate,
            stall_timeout_seconds=record.stall_timeout_seconds,
        ),
        saved_unix_us=record.saved_unix_us,
        tracked_frame_id=targets.frame_id,
        size=results.size_message(targets.size),
        waiting=map(_command_message, commands.pending),
        last_command_id=commands.last_id,
        command_results=map(results.command_result_message, commands.results),
        failed_commands=map(results.command_result_message, commands.failures),
        control_results=map(_control_result_message, commands.control_results),
        announced=map(events.event_message, record.announced),
    )
    for target in targets.targets:
        target_id = target.result.target_id
        results.fill_target(message.session.targets.add(), target.result)
        if target.appearance_id is not None:
            message.appearances[target_id] = target.appearance_id
        details = message.details[target_id]
        details.portrait, details.visibility_seconds = target.portrait, target.visibility_seconds
    return message


def read_record(data: bytes) -> SessionRecord | None:
    """Returns None for one that is damaged."""
    try:
        return _read_record(stored.Record.FromString(data))
    except DecodeError:
        return None


def snapshot_message(snapshot: SessionSnapshot, worker: str) -> stored.Snapshot:
    timeline = snapshot.timeline
    message = stored.Snapshot(
        version=SNAPSHOT_VERSION,
        record=record_message(snapshot.record, worker),
        trackers=snapshot.trackers,
        seconds=timeline.seconds,
        interval_seconds=timeline.interval_seconds,
        last_time_us=timeline.last_time_us,
        moments=map(_stamp_message, timeline.stamps),
        frames=map(requests.still_frame_message, snapshot.frames),
    )
    for result in snapshot.results:
        response = results.frame_response(result).SerializeToString()
        message.replies.add(frame_id=result.frame_id, response=response)
    return message


def read_snapshot(data: bytes) -> SessionSnapshot | None:
    """Returns None for one that is missing, damaged or of another version."""
    message = unseal(data)
    if message is None or message.version != SNAPSHOT_VERSION:
        return None
    stamps = tuple(map(_read_stamp, message.moments))
    last_time_us = message.last_time_us if message.HasField("last_time_us") else None
    responses = (pb.TrackResponse.FromString(reply.response) for reply in message.replies)
    return SessionSnapshot(
        _read_record(message.record),
        message.trackers,
        SavedTimeline(message.seconds, message.interval_seconds, stamps, last_time_us),
        tuple(results.read_frame_result(response.frame_result) for response in responses),
        tuple(requests.read_frame(frame, arrived=0.0) for frame in message.frames),
    )


def seal(message: stored.Snapshot) -> bytes:
    """Serializes a snapshot behind its checksum."""
    body = message.SerializeToString()
    return _checksum(body) + body


def unseal(data: bytes) -> stored.Snapshot | None:
    body = data[_CHECKSUM_BYTES:]
    if data[:_CHECKSUM_BYTES] != _checksum(body):
        return None
    try:
        return stored.Snapshot.FromString(body)
    except DecodeError:
        return None


def _checksum(body: bytes) -> bytes:
    return zlib.crc32(body).to_bytes(_CHECKSUM_BYTES)


def _read_record(message: stored.Record) -> SessionRecord:
    session = message.session
    progress = Progress(
        session.last_frame_id if session.HasField("last_frame_id") else None,
        session.last_frame_age_seconds if session.HasField("last_frame_age_seconds") else None,
        session.frame_count,
        session.skipped_frame_count,
        session.frame_rate,
    )
    targets = SavedTargets(
        tuple(_read_target(message, target) for target in session.targets),
        results.read_size(message.size) if message.HasField("size") else None,
        message.tracked_frame_id if message.HasField("tracked_frame_id") else None,
    )
    commands = SavedCommands(
        tuple(map(_read_command, message.waiting)),
        message.last_command_id,
        tuple(map(results.read_command_result, message.command_results)),
        tuple(map(results.read_command_result, message.failed_commands)),
        tuple(map(_read_control_result, message.control_results)),
    )
    options = requests.read_options(session.settings)
    times = session.created_unix_us, message.saved_unix_us
    announced = tuple(map(events.read_announced, message.announced))
    return SessionRecord(
        session.session_id,
        options,
        *times,
        progress,
        targets,
        commands,
        announced,
        session.stall_timeout_seconds,
    )


def _read_target(record: stored.Record, target: pb.Target) -> SavedTarget:
    details = record.details.get(target.target_id, stored.TargetDetails())
    return SavedTarget(
        results.read_target(target),
        results.read_size(record.size),
        record.appearances.get(target.target_id),
        details.visibility_seconds,
        details.portrait,
    )


def _command_message(saved: SavedCommand) -> stored.PendingCommand:
    return stored.PendingCommand(
        command=requests.pending_command_message(saved.command),
        frame_id=saved.frame_id,
        due=saved.state in (CommandState.DUE, CommandState.SHIFT),
        drawn_at=_stamp_message(saved.drawn_at) if saved.drawn_at else None,
        carried_box=results.box_message(saved.carried_box) if saved.carried_box else None,
        origin=results.ORIGIN_NUMBERS[saved.command.origin],
        request_id=saved.command.request_id,
    )


def _read_command(message: stored.PendingCommand) -> SavedCommand:
    command = requests.read_command(message.command)
    command = command._replace(
        origin=results.read_origin(message.origin), request_id=message.request_id
    )
    drawn_at = _read_stamp(message.drawn_at) if message.HasField("drawn_at") else None
    if drawn_at and not command.detects:
        state = CommandState.SHIFT if message.due else CommandState.CATCHING_UP
    elif message.due:
        state = CommandState.DUE
    elif command.at_time_us is not None:
        state = CommandState.AWAITING_TIME
    else:
        state = CommandState.AWAITING_FRAME
    carried_box = results.read_box(message.carried_box) if message.HasField("carried_box") else None
    return SavedCommand(command, state, message.frame_id, drawn_at, carried_box)


def _control_result_message(kept: ControlResult) -> stored.ControlResult:
    return stored.ControlResult(
        result=results.command_result_message(kept.result),
        checksum=kept.checksum,
        handled_unix_us=kept.handled_unix_us,
    )


def _read_control_result(message: stored.ControlResult) -> ControlResult:
    result = results.read_command_result(message.result)
    return ControlResult(result, message.checksum, message.handled_unix_us)


def _stamp_message(stamp: FrameStamp) -> stored.FrameStamp:
    return stored.FrameStamp(
        frame_id=stamp.frame_id,
        seconds=stamp.seconds,
        time_us=stamp.time_us,
        size=results.size_message(stamp.size),
        skipped=stamp.skipped,
    )


def _read_stamp(message: stored.FrameStamp) -> FrameStamp:
    time_us = message.time_us if message.HasField("time_us") else None
    size = results.read_size(message.size)
    return FrameStamp(message.frame_id, message.seconds, time_us, size, message.skipped)
