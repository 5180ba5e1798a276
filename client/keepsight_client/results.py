"""What a session answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from keepsight_client.errors import KeepsightError


class State(StrEnum):
    """Whether a target is seen, and if not, why."""

    TRACKING = "TRACKING"
    PARTIALLY_OCCLUDED = "PARTIALLY_OCCLUDED"
    OCCLUDED = "OCCLUDED"
    OUT_OF_VIEW = "OUT_OF_VIEW"
    LOST = "LOST"
    ENDED = "ENDED"
    DORMANT = "DORMANT"
    """Hidden, and not searched for, since its stored record has no picture of it. Correct it."""
    PENDING = "PENDING"
    """Added, and waiting for its first frame. Never in a reply."""


class Origin(StrEnum):
    """Who started a target."""

    CALLER = "CALLER"
    DETECTOR = "DETECTOR"
    """Detections started it, and it ends when they stop matching it."""
    PINNED = "PINNED"
    """Detections started it, and `pin` has made it the caller's own."""


class Outcome(StrEnum):
    """What became of a frame. Only a TRACKED frame has targets."""

    TRACKED = "TRACKED"
    NO_TARGETS = "NO_TARGETS"
    SKIPPED = "SKIPPED"
    AWAITING_KEYFRAME = "AWAITING_KEYFRAME"
    FAILED = "FAILED"


class Resume(StrEnum):
    """How much of a session came back when it was last opened."""

    CREATED = "CREATED"
    EXACT = "EXACT"
    FROM_SNAPSHOT = "FROM_SNAPSHOT"
    FROM_BOXES = "FROM_BOXES"
    AT_NEXT_KEYFRAME = "AT_NEXT_KEYFRAME"


class Box(NamedTuple):
    """A rectangle in the pixels of the picture as a viewer shows it, origin top left."""

    x: float
    y: float
    width: float
    height: float


class Timing(NamedTuple):
    """Where the server spent a frame's time, in seconds."""

    queue: float
    decode: float
    track: float


@dataclass(frozen=True, slots=True)
class Target:
    """One target on one frame."""

    id: str
    box: Box
    confidence: float
    """The chance that the box is on the target."""
    state: State
    occluded: bool
    """It is not seen, so the box is predicted or last known."""
    last_seen: float | None
    """The capture time of the last frame that showed it, if that frame had one."""
    last_seen_frame_id: int
    found_again: bool = False
    """It was hidden on the frame before, and is seen on this one."""
    catching_up: bool = False
    """A late box is still being followed to the present. Until then it counts as occluded."""
    label: str = ""
    """The kind of object, from its detections or from `add`."""
    origin: Origin = Origin.CALLER


@dataclass(frozen=True, slots=True)
class Picture:
    """A frame, upright as a viewer shows it."""

    jpeg: bytes = field(repr=False)
    frame_id: int
    """Give it as `at` with a box that is drawn on this picture."""
    time: float | None
    """The frame's capture time."""
    size: tuple[int, int]
    """The JPEG's width and height. Give it as `drawn_on` with such a box."""
    frame_size: tuple[int, int]
    """The frame's own size, in whose pixels replies give their boxes."""


@dataclass(frozen=True, slots=True)
class Reply:
    """The answer to one frame."""

    frame_id: int
    time: float | None
    size: tuple[int, int]
    """The picture's width and height as a viewer shows it."""
    outcome: Outcome
    targets: Mapping[str, Target]
    timing: Timing
    error: KeepsightError | None
    """Why the frame FAILED."""
    failed_commands: tuple[KeepsightError, ...]
    """Accepted commands that have turned out not to be possible, and refused detections."""
    left_out: int = 0
    """How many detections would have started a target, but were the weakest past the limit."""
    failed_controls: tuple[KeepsightError, ...] = ()
    """Like `failed_commands`, for the commands of a `Control`. `track` does not raise these."""
    picture: Picture | None = field(default=None, compare=False)
    """For a watcher of previews: this very frame, when a preview was due."""
    missed: int = field(default=0, compare=False)
    """For a watcher: how many replies it has missed just before this one."""


@dataclass(frozen=True, slots=True)
class Receipt:
    """The server has accepted a command."""

    durable: bool
    """It is stored and outlives a crash. False while the store is down, and for detections."""
    pending: bool
    """It waits for its frame, or is still catching up from it."""
