"""Reads the messages of a Track call into the runtime's requests, and writes its responses.

They cross gRPC as bytes, so that a malformed one is answered like any other fault.
"""

from time import perf_counter

from google.protobuf.message import DecodeError

from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import MAX_DETECTIONS

from ..errors import DrainReason, Failure, Reason, Refusal
from ..limits import MAX_IN_FLIGHT, MAX_MESSAGE_BYTES, MAX_REDIRECTS, MAX_TARGETS, check_name
from ..media.decoding import MAX_PIXELS
from ..messages import results
from ..messages.enums import EnumMap
from ..messages.requests import read_command, read_frame, read_options
from ..messages.storage import record_message
from ..runtime.interface import Finish, Flush, Opened, OpenMode, OpenRequest, Request, Response
from ..runtime.resources import WorkerResources
from ..session.options import SessionOptions
from ..session.results import CommandResult, FrameResult, Held, Resume
from .catalog import pending_targets

_OPEN_MODES = EnumMap(OpenMode, pb.OpenMode.DESCRIPTOR)
_RESUMES = EnumMap(Resume, pb.Resume.DESCRIPTOR)
_DRAIN_REASONS = EnumMap(DrainReason, pb.DrainReason.DESCRIPTOR)


def parse_first(data: bytes | None) -> pb.Open:
    """Raises a Refusal unless the message is an Open."""
    message = _parse(data) if data else None
    if message is None or not message.HasField("open"):
        raise Refusal(Reason.INVALID_REQUEST, "the first message must be Open")
    return message.open


def read_open(message: pb.Open) -> OpenRequest:
    """Raises a Refusal."""
    check_name("the session id", message.session_id)
    check_name("the holder id", message.holder_id)
    if message.mode not in pb.OpenMode.values():
        raise Refusal(Reason.INVALID_REQUEST, "the open mode is unknown")
    mode = _OPEN_MODES.members.get(message.mode, OpenMode.CREATE)
    if not (mode.may_create or message.session_id):
        raise Refusal(Reason.INVALID_REQUEST, "a resume needs the session's id")
    return OpenRequest(
        message.session_id,
        mode,
        read_options(message.settings) if mode.may_create else SessionOptions(),
        message.holder_id,
        _read_last_result(message.last_result) if message.HasField("last_result") else None,
        may_redirect=message.HasField("redirects") and message.redirects < MAX_REDIRECTS,
        keyframe_lost=message.keyframe_lost,
    )


def read_request(data: bytes | None) -> Request | Finish:
    """Reads any message but the first. None stands for the end of the client's stream."""
    if data is None:
        return Finish.KEEP
    arrived = perf_counter()
    message = _parse(data)
    if message is None:
        return Failure(Reason.INVALID_REQUEST, "the message is not a TrackRequest")
    match message.WhichOneof("kind"):
        case "frame":
            return read_frame(message.frame, arrived)
        case "command":
            return read_command(message.command)
        case "flush":
            return Flush()
        case "close":
            return Finish.DELETE
        case "open":
            return Failure(Reason.OUT_OF_ORDER, "the session is open already")
        case _:
            return Failure(Reason.INVALID_REQUEST, "the message is empty")


def response_message(response: Response, resources: WorkerResources) -> pb.TrackResponse:
    if isinstance(response, FrameResult):
        return results.frame_response(response)
    if isinstance(response, CommandResult):
        return pb.TrackResponse(command_result=results.command_result_message(response))
    if isinstance(response, Held):
        held = pb.Held(frame_id=response.frame_id, frame_count=response.frame_count)
        return pb.TrackResponse(held=held)
    if isinstance(response, Opened):
        return pb.TrackResponse(opened=_opened_message(response, resources))
    return pb.TrackResponse(error=results.error_message(response))


def draining_message(why: DrainReason) -> pb.TrackResponse:
    return pb.TrackResponse(draining=pb.Draining(reason=_DRAIN_REASONS.numbers[why]))


def _parse(data: bytes) -> pb.TrackRequest | None:
    try:
        return pb.TrackRequest.FromString(data)
    except DecodeError:
        return None


def _read_last_result(message: pb.FrameResult) -> FrameResult:
    # This runs on the event loop, so it reads no more than a real result can have of use.
    del message.targets[MAX_TARGETS:]
    message.ClearField("failed_commands")
    message.ClearField("failed_controls")
    return results.read_frame_result(message)


def _opened_message(opened: Opened, resources: WorkerResources) -> pb.Opened:
    record, settings = record_message(opened.record, resources.name), resources.settings
    limits = pb.Limits(
        max_message_bytes=MAX_MESSAGE_BYTES,
        max_targets=settings.max_targets,
        max_in_flight=MAX_IN_FLIGHT,
        max_picture_pixels=MAX_PIXELS,
        history_seconds=settings.history_seconds,
        session_ttl_seconds=settings.session_ttl,
        takes_capture_times=True,
        max_detections=MAX_DETECTIONS,
    )
    return pb.Opened(
        session_id=record.session.session_id,
        resume=_RESUMES.numbers[opened.resume],
        settings=record.session.settings,
        limits=limits,
        last_frame_id=opened.record.progress.last_frame_id,
        last_command_id=record.last_command_id,
        targets=[*record.session.targets, *pending_targets(record)],
        worker=resources.name,
    )
