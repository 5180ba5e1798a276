"""Reads the server's messages into the SDK's results."""

from collections.abc import Iterable

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.catalog import ParameterInfo, SessionInfo, TrackerInfo
from keepsight_client.errors import KeepsightError
from keepsight_client.events import EndCause, Event, EventKind
from keepsight_client.results import (
    Box,
    Origin,
    Outcome,
    Picture,
    Receipt,
    Reply,
    Resume,
    State,
    Target,
    Timing,
)
from keepsight_client.wire.requests import CODECS
from keepsight_client.wire.statuses import error_from_result

_CODEC_NAMES = {number: name for name, number in CODECS.items()}
_PARAMETER_TYPES = {pb.PARAMETER_TYPE_INT: int, pb.PARAMETER_TYPE_BOOL: bool}
_STATES = {
    number: State.__members__.get(name.removeprefix("TARGET_STATE_"), State.PENDING)
    for name, number in pb.TargetState.items()
}
_OUTCOMES = {pb.FrameOutcome.Value(f"FRAME_OUTCOME_{outcome}"): outcome for outcome in Outcome}
_ORIGINS = {pb.TargetOrigin.Value(f"TARGET_ORIGIN_{origin}"): origin for origin in Origin}
_RESUMES = {pb.Resume.Value(f"RESUME_{resume}"): resume for resume in Resume}
_EVENT_KINDS = {pb.EventKind.Value(f"EVENT_KIND_{kind}"): kind for kind in EventKind}
_END_CAUSES = {pb.EndCause.Value(f"END_CAUSE_{cause}"): cause for cause in EndCause}


def read_resume(opened: pb.Opened) -> Resume:
    return _RESUMES.get(opened.resume, Resume.FROM_BOXES)


def read_targets(messages: Iterable[pb.Target]) -> dict[str, Target]:
    return {target.id: target for target in map(_read_target, messages)}


def read_reply(result: pb.FrameResult) -> Reply:
    size, timing = result.size, result.timing
    return Reply(
        result.frame_id,
        _capture_time(result),
        (size.width, size.height),
        _OUTCOMES.get(result.outcome, Outcome.SKIPPED),
        read_targets(result.targets),
        Timing(timing.queue_us / 1e6, timing.decode_us / 1e6, timing.track_us / 1e6),
        error_from_result(result.error) if result.HasField("error") else None,
        tuple(map(_read_failure, result.failed_commands)),
        result.left_out_count,
        tuple(map(_read_failure, result.failed_controls)),
    )


def read_picture(picture: pb.Picture) -> Picture:
    return Picture(
        picture.jpeg,
        picture.frame_id,
        _capture_time(picture),
        (picture.size.width, picture.size.height),
        (picture.frame_size.width, picture.frame_size.height),
    )


def read_events(events: Iterable[pb.Event]) -> list[Event]:
    """Leaves out the kinds that only a later release knows."""
    return [_read_event(event) for event in events if event.kind in _EVENT_KINDS]


def read_receipt(result: pb.CommandResult) -> Receipt:
    """Raises the server's error if it refused the command."""
    if result.HasField("error"):
        raise _read_failure(result)
    return Receipt(result.durable, result.pending)


def read_trackers(response: pb.ListTrackersResponse) -> list[TrackerInfo]:
    return [
        TrackerInfo(
            tracker.name,
            tracker.summary,
            tracker.name == response.default_tracker,
            tuple(map(_read_parameter, tracker.parameters)),
        )
        for tracker in response.trackers
    ]


def read_session(session: pb.Session) -> SessionInfo:
    settings = session.settings
    aged = session.HasField("last_frame_age_seconds")
    return SessionInfo(
        id=session.session_id,
        tracker=settings.tracker,
        parameters=dict(settings.parameters),
        codec=_CODEC_NAMES.get(settings.codec),
        keep_latest=settings.overload_policy == pb.OVERLOAD_POLICY_KEEP_LATEST,
        labels=dict(sorted(settings.labels.items())),
        connected=session.connected,
        worker=session.worker,
        created=session.created_unix_us / 1e6,
        last_frame_id=session.last_frame_id if session.HasField("last_frame_id") else None,
        last_frame_age=session.last_frame_age_seconds if aged else None,
        frame_count=session.frame_count,
        skipped_frame_count=session.skipped_frame_count,
        target_count=session.target_count,
        targets=read_targets(session.targets),
        matching=dict(settings.matching),
        stalled=session.stalled,
        frame_rate=session.frame_rate,
    )


def _read_failure(result: pb.CommandResult) -> KeepsightError:
    return error_from_result(result.error, result.target_id)


def _capture_time(message: pb.FrameResult | pb.Picture | pb.Event) -> float | None:
    return message.capture_time_us / 1e6 if message.HasField("capture_time_us") else None


def _read_event(event: pb.Event) -> Event:
    box = event.box
    return Event(
        _EVENT_KINDS[event.kind],
        event.session_id,
        event.unix_us / 1e6,
        event.cursor,
        _END_CAUSES.get(event.cause),
        event.target_id or None,
        Box(box.x, box.y, box.width, box.height) if event.HasField("box") else None,
        event.frame_id if event.HasField("frame_id") else None,
        _capture_time(event),
        event.label,
        _ORIGINS.get(event.origin),
    )


def _read_target(target: pb.Target) -> Target:
    box = target.box
    return Target(
        target.target_id,
        Box(box.x, box.y, box.width, box.height),
        target.confidence,
        _STATES.get(target.state, State.LOST),
        target.occluded,
        target.last_seen_time_us / 1e6 if target.HasField("last_seen_time_us") else None,
        target.last_seen_frame_id,
        target.found_again,
        target.catching_up,
        target.label,
        _ORIGINS.get(target.origin, Origin.CALLER),
    )


def _read_parameter(parameter: pb.ParameterInfo) -> ParameterInfo:
    kind = _PARAMETER_TYPES.get(parameter.type, float)
    values = map(kind, (parameter.default_value, parameter.minimum, parameter.maximum))
    default, minimum, maximum = values
    return ParameterInfo(parameter.name, default, minimum, maximum, parameter.description)
