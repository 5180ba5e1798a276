"""What a session answers: the results of frames and commands, and their parts.

They are also read back, from the store and from a client that resumes. Those may come from a
later release, so an enum value that is not known here is read as the nearest one that is.
"""

from grpc import StatusCode

from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import MAX_LABEL_LENGTH, Box, Origin

from ..errors import Failure, Reason
from ..media.frames import Size
from ..media.pictures import Picture
from ..session.results import (
    CommandResult,
    FrameOutcome,
    FrameResult,
    TargetResult,
    TargetState,
    Timing,
)
from .enums import EnumMap

_REASONS = EnumMap(Reason, pb.ErrorReason.DESCRIPTOR)
_OUTCOMES = EnumMap(FrameOutcome, pb.FrameOutcome.DESCRIPTOR)
_STATES = EnumMap(TargetState, pb.TargetState.DESCRIPTOR)
ORIGIN_NUMBERS = {each: pb.TargetOrigin.Value(f"TARGET_ORIGIN_{each.name}") for each in Origin}
_ORIGINS = {number: origin for origin, number in ORIGIN_NUMBERS.items()}
_STATUSES = {
    Reason.OUT_OF_ORDER: StatusCode.FAILED_PRECONDITION,
    Reason.UNKNOWN_TARGET: StatusCode.NOT_FOUND,
    Reason.DUPLICATE_TARGET: StatusCode.ALREADY_EXISTS,
    Reason.TOO_MANY_TARGETS: StatusCode.RESOURCE_EXHAUSTED,
    Reason.FRAME_NOT_AVAILABLE: StatusCode.OUT_OF_RANGE,
    Reason.SESSION_NOT_FOUND: StatusCode.NOT_FOUND,
    Reason.SESSION_EXISTS: StatusCode.ALREADY_EXISTS,
    Reason.SESSION_SUPERSEDED: StatusCode.ABORTED,
    Reason.TOO_MANY_SESSIONS: StatusCode.RESOURCE_EXHAUSTED,
    Reason.OUT_OF_MEMORY: StatusCode.RESOURCE_EXHAUSTED,
    Reason.UNAUTHENTICATED: StatusCode.UNAUTHENTICATED,
    Reason.STORE_UNAVAILABLE: StatusCode.UNAVAILABLE,
    Reason.DRAINING: StatusCode.UNAVAILABLE,
    Reason.OPEN_TIMEOUT: StatusCode.DEADLINE_EXCEEDED,
    Reason.INTERNAL: StatusCode.INTERNAL,
    Reason.READ_ONLY: StatusCode.PERMISSION_DENIED,
    Reason.SESSION_DETACHED: StatusCode.FAILED_PRECONDITION,
    Reason.SESSION_UNREACHABLE: StatusCode.UNAVAILABLE,
    Reason.TOO_MANY_WATCHERS: StatusCode.RESOURCE_EXHAUSTED,
    Reason.CURSOR_EXPIRED: StatusCode.OUT_OF_RANGE,
}


def frame_response(result: FrameResult) -> pb.TrackResponse:
    response = pb.TrackResponse()
    fill_frame_result(response.frame_result, result)
    return response


def fill_frame_result(message: pb.FrameResult, result: FrameResult) -> None:
    """This runs for every frame, so it fills the message in place, which is the fastest way."""
    message.frame_id, message.outcome = result.frame_id, _OUTCOMES.numbers[result.outcome]
    if result.time_us is not None:
        message.capture_time_us = result.time_us
    if result.size:
        size = message.size
        size.width, size.height = result.size
    if result.timing:
        timing = message.timing
        timing.queue_us, timing.decode_us, timing.track_us = result.timing
        timing.sequence = result.sequence
    if result.error:
        message.error.CopyFrom(error_message(result.error))
    if result.left_out_count:
        message.left_out_count = result.left_out_count
    for target in result.targets:
        fill_target(message.targets.add(), target)
    for failed in result.failed_commands:
        failures = message.failed_controls if failed.request_id else message.failed_commands
        failures.append(command_result_message(failed))


def read_frame_result(message: pb.FrameResult) -> FrameResult:
    size, timing = read_size(message.size), message.timing
    return FrameResult(
        message.frame_id,
        message.capture_time_us if message.HasField("capture_time_us") else None,
        _OUTCOMES.members.get(message.outcome, FrameOutcome.FAILED),
        size if all(size) else None,
        tuple(map(read_target, message.targets)),
        read_error(message.error) if message.HasField("error") else None,
        Timing(timing.queue_us, timing.decode_us, timing.track_us),
        tuple(map(read_command_result, (*message.failed_commands, *message.failed_controls))),
        message.left_out_count,
        timing.sequence,
    )


def fill_target(message: pb.Target, target: TargetResult) -> None:
    box = message.box
    box.x, box.y, box.width, box.height = target.box
    message.target_id = target.target_id
    message.confidence = target.confidence
    message.state = _STATES.numbers[target.state]
    message.occluded = target.occluded
    message.last_seen_frame_id = target.last_seen_frame_id
    if target.last_seen_time_us is not None:
        message.last_seen_time_us = target.last_seen_time_us
    message.found_again = target.found_again
    message.catching_up = target.catching_up
    message.origin = ORIGIN_NUMBERS[target.origin]
    if target.label:
        message.label = target.label


def read_target(message: pb.Target) -> TargetResult:
    return TargetResult(
        message.target_id,
        read_box(message.box),
        message.confidence,
        _STATES.members.get(message.state, TargetState.LOST),
        message.occluded,
        message.last_seen_frame_id,
        message.last_seen_time_us if message.HasField("last_seen_time_us") else None,
        message.found_again,
        message.catching_up,
        message.label[:MAX_LABEL_LENGTH],
        read_origin(message.origin),
    )


def read_origin(number: pb.TargetOrigin.ValueType) -> Origin:
    return _ORIGINS.get(number, Origin.CALLER)


def command_result_message(result: CommandResult) -> pb.CommandResult:
    return pb.CommandResult(
        command_id=result.command_id,
        target_id=result.target_id,
        error=error_message(result.error) if result.error else None,
        durable=result.durable,
        pending=result.pending,
        request_id=result.request_id,
    )


def read_command_result(message: pb.CommandResult) -> CommandResult:
    error = read_error(message.error) if message.HasField("error") else None
    return CommandResult(
        message.command_id,
        message.target_id,
        error,
        message.pending,
        message.durable,
        message.request_id,
    )


def picture_message(picture: Picture) -> pb.Picture:
    return pb.Picture(
        jpeg=picture.jpeg,
        frame_id=picture.frame_id,
        capture_time_us=picture.time_us,
        size=size_message(picture.size),
        frame_size=size_message(picture.frame_size),
    )


def status_of(reason: Reason) -> StatusCode:
    return _STATUSES.get(reason, StatusCode.INVALID_ARGUMENT)


def error_message(failure: Failure) -> pb.Error:
    status_number, _ = status_of(failure.reason).value
    reason = _REASONS.numbers[failure.reason]
    return pb.Error(reason=reason, message=failure.message, status_code=status_number)


def read_error(message: pb.Error) -> Failure:
    return Failure(_REASONS.members.get(message.reason, Reason.INTERNAL), message.message)


def box_message(box: Box) -> pb.Box:
    return pb.Box(x=box.x, y=box.y, width=box.width, height=box.height)


def read_box(message: pb.Box) -> Box:
    return Box(message.x, message.y, message.width, message.height)


def size_message(size: Size | None) -> pb.Size | None:
    return pb.Size(width=size[0], height=size[1]) if size else None


def read_size(message: pb.Size) -> Size:
    return message.width, message.height
