"""What a session answers. The messages of the same names in the .proto file describe each field."""

from enum import StrEnum, auto
from typing import NamedTuple

from keepsight_trackers import Box, Origin

from ..errors import Failure
from ..media.frames import Size

_MAX_STAGE_SECONDS = 4294.0  # the protocol has 32 bits for the microseconds


class TargetState(StrEnum):
    """The tracker library's states, and DORMANT, which only the service has."""

    TRACKING = auto()
    PARTIALLY_OCCLUDED = auto()
    OCCLUDED = auto()
    OUT_OF_VIEW = auto()
    LOST = auto()
    ENDED = auto()
    DORMANT = auto()


class FrameOutcome(StrEnum):
    TRACKED = auto()
    NO_TARGETS = auto()
    SKIPPED = auto()
    AWAITING_KEYFRAME = auto()
    FAILED = auto()


class Resume(StrEnum):
    CREATED = auto()
    EXACT = auto()
    FROM_SNAPSHOT = auto()
    FROM_BOXES = auto()
    AT_NEXT_KEYFRAME = auto()


class TargetResult(NamedTuple):
    target_id: str
    box: Box
    confidence: float
    state: TargetState
    occluded: bool
    last_seen_frame_id: int
    last_seen_time_us: int | None
    found_again: bool = False
    catching_up: bool = False
    label: str = ""
    origin: Origin = Origin.CALLER


class CommandResult(NamedTuple):
    command_id: int
    target_id: str
    error: Failure | None = None
    pending: bool = False
    durable: bool = False
    """The runner sets this on its copy, once it has saved the session."""
    request_id: str = ""

    @property
    def needs_saving(self) -> bool:
        """Detections name no target. Like frames, they never wait for the store."""
        return bool(self.target_id) and not self.error


class Timing(NamedTuple):
    queue_us: int = 0
    decode_us: int = 0
    track_us: int = 0

    @classmethod
    def of(cls, queue_seconds: float, decode_seconds: float, track_seconds: float) -> Timing:
        return cls(
            int(min(queue_seconds, _MAX_STAGE_SECONDS) * 1e6),
            int(min(decode_seconds, _MAX_STAGE_SECONDS) * 1e6),
            int(min(track_seconds, _MAX_STAGE_SECONDS) * 1e6),
        )


class FrameResult(NamedTuple):
    frame_id: int
    time_us: int | None
    outcome: FrameOutcome
    size: Size | None = None
    targets: tuple[TargetResult, ...] = ()
    error: Failure | None = None
    timing: Timing | None = None
    failed_commands: tuple[CommandResult, ...] = ()
    """Those with a request id are the protocol's `failed_controls`."""
    left_out_count: int = 0
    sequence: int = 0

    @property
    def shows_targets(self) -> bool:
        """The frame was good, and `targets` has all that there are."""
        return self.outcome in (FrameOutcome.TRACKED, FrameOutcome.NO_TARGETS)


class Held(NamedTuple):
    """A notice that the results of some video frames wait for later packets."""

    frame_id: int
    frame_count: int
