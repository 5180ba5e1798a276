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
    stalled: bool = False
    """Its frames have stopped. A detached session stalls too."""
    frame_rate: float = 0.0
    """Frames a second, lately. It is 0 if the session is stalled or detached, or has just begun."""


@dataclass(frozen=True)
class CallerInfo:
    """Who the server takes this client to be."""

    principal: str
    read_only: bool
    """It may list, watch and read events and pictures, and may change nothing."""
