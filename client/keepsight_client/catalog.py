"""What a server says about its trackers and sessions."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from keepsight_client.frames import Codec
from keepsight_client.results import Target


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
    matching: Mapping[str, float] = field(default_factory=dict)
    """The settings for detections that it was opened with."""
