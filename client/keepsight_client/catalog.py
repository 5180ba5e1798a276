"""What a server says about its trackers and sessions."""

from collections.abc import Mapping
from dataclasses import dataclass

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.frames import Codec
from keepsight_client.messages import CODECS
from keepsight_client.results import Target, read_targets

_CODEC_NAMES = {number: name for name, number in CODECS.items()}
_PARAMETER_TYPES = {pb.PARAMETER_TYPE_INT: int, pb.PARAMETER_TYPE_BOOL: bool}


@dataclass(frozen=True)
class ParameterInfo:
    """One parameter of a tracker. Its values are floats, ints or bools."""

    name: str
    default: float
    minimum: float
    maximum: float
    description: str


@dataclass(frozen=True)
class TrackerInfo:
    """One tracking algorithm."""

    name: str
    summary: str
    default: bool
    """It is the one used when a session names none."""
    parameters: tuple[ParameterInfo, ...]


@dataclass(frozen=True)
class SessionInfo:
    """A session as last saved, which for a connected one is at most a few seconds ago."""

    id: str
    tracker: str
    parameters: Mapping[str, float]
    codec: Codec | None
    keep_latest: bool
    labels: Mapping[str, str]
    connected: bool
    worker: str
    created: float
    """Unix time."""
    last_frame_id: int | None
    last_frame_age: float | None
    """Seconds since that frame arrived."""
    frame_count: int
    skipped_frame_count: int
    target_count: int
    targets: Mapping[str, Target]
    """Filled by `get_session` only."""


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
    )


def _read_parameter(parameter: pb.ParameterInfo) -> ParameterInfo:
    kind = _PARAMETER_TYPES.get(parameter.type, float)
    values = map(kind, (parameter.default_value, parameter.minimum, parameter.maximum))
    default, minimum, maximum = values
    return ParameterInfo(parameter.name, default, minimum, maximum, parameter.description)
