"""A command, and the states that it goes through while it waits to be carried out."""

from enum import Enum, auto
from typing import NamedTuple

from keepsight_trackers import Box, InvalidBoxError, Origin

from ..errors import Failure, Reason, Refusal
from ..media.frames import DetectionBatch, Size
from .results import CommandResult
from .timeline import FrameStamp


class Action(Enum):
    ADD = auto()
    CORRECT = auto()
    REMOVE = auto()
    PIN = auto()
    DETECT = auto()


class Command(NamedTuple):
    """A command as the client sent it, not yet checked. The .proto file describes each field."""

    command_id: int
    target_id: str
    action: Action | None
    box: Box = Box(0, 0, 0, 0)
    drawn_on: Size | None = None
    forget_appearance: bool = False
    at_frame_id: int | None = None
    at_time_us: int | None = None
    label: str = ""
    batch: DetectionBatch = DetectionBatch()
    origin: Origin = Origin.CALLER
    """It differs only for the server's own add, which restarts a target after a crash."""
    request_id: str = ""
    """It has one if it came from a Control call, and not from the session's sender."""

    @property
    def adds(self) -> bool:
        return self.action is Action.ADD

    @property
    def detects(self) -> bool:
        return self.action is Action.DETECT

    @property
    def learns_appearance(self) -> bool:
        return self.adds or self.forget_appearance

    @property
    def names_frame(self) -> bool:
        return self.at_frame_id is not None or self.at_time_us is not None


class CommandState(Enum):
    """Detections and a box on time end up DUE. A late box is CATCHING_UP, or else a SHIFT."""

    AWAITING_FRAME = auto()
    """It means the first frame with its `frame_id` or a higher one, which has not arrived."""
    AWAITING_TIME = auto()
    """It names a capture time. Which frame that means is known only when the frame is shown."""
    FRAME_ARRIVED = auto()
    """Its frame has arrived, and may be held back until its turn in display order."""
    DUE = auto()
    """Its frame's turn has come, so it applies to the next picture that is tracked."""
    CATCHING_UP = auto()
    """Its frame has been answered. The target is tracked from that frame to the present."""
    SHIFT = auto()
    """It is a late correction that agrees with the track, and only shifts it on the next frame."""


class SavedCommand(NamedTuple):
    command: Command
    state: CommandState
    frame_id: int = 0
    drawn_at: FrameStamp | None = None
    carried_box: Box | None = None
    """Where a SHIFT puts the target on the last tracked frame, in case the track is lost."""


class PendingCommand:
    """An add, a correction or detections that have been accepted and not yet carried out."""

    def __init__(
        self,
        command: Command,
        state: CommandState,
        frame_id: int,
        drawn_at: FrameStamp | None = None,
    ) -> None:
        self.command = command
        self.target_id = command.target_id
        self.state = state
        self.frame_id = frame_id
        self.drawn_at = drawn_at
        """The frame of a late box, or of late detections."""
        self._bad_frame_count = 0

    def mark_arrived(self, frame_id: int) -> None:
        self.state, self.frame_id = CommandState.FRAME_ARRIVED, frame_id

    def mark_due(self, frame_id: int) -> None:
        self.state, self.frame_id = CommandState.DUE, frame_id

    def mark_late(self, drawn_at: FrameStamp) -> None:
        self.mark_due(drawn_at.frame_id)
        self.drawn_at = drawn_at

    def pin(self) -> None:
        if self.command.origin is Origin.DETECTOR:
            self.command = self.command._replace(origin=Origin.PINNED)

    def mark_as_shift(self) -> None:
        self.state = CommandState.SHIFT

    def count_bad_frame(self) -> int:
        """Returns on how many frames with no picture it has now been due."""
        self._bad_frame_count += 1
        return self._bad_frame_count

    def box_on(self, size: Size) -> Box:
        """The box in the pixels of a picture of that size. Raises InvalidBoxError."""
        drawn_on = self.command.drawn_on or (self.drawn_at.size if self.drawn_at else size)
        if not all(drawn_on):
            raise InvalidBoxError("the box's picture size has no area")
        return rescaled(Box.checked(self.command.box, *drawn_on), drawn_on, size)

    def failed(self, error: Refusal | InvalidBoxError) -> CommandResult:
        command, failure = self.command, command_failure(error)
        return CommandResult(
            command.command_id, self.target_id, failure, request_id=command.request_id
        )

    def save(self, carried_box: Box | None = None) -> SavedCommand:
        # A frame that has no result yet is sent again after a resume.
        resent = self.state is CommandState.FRAME_ARRIVED
        state = CommandState.AWAITING_FRAME if resent else self.state
        return SavedCommand(self.command, state, self.frame_id, self.drawn_at, carried_box)

    @classmethod
    def restore(cls, saved: SavedCommand) -> PendingCommand:
        return cls(saved.command, saved.state, saved.frame_id, saved.drawn_at)


def command_failure(error: Refusal | InvalidBoxError) -> Failure:
    if isinstance(error, InvalidBoxError):
        error = Refusal(Reason.INVALID_BOX, str(error))
    return error.failure


def rescaled(box: Box, old: Size, new: Size) -> Box:
    return box.rescaled(new[0] / old[0], new[1] / old[1])
