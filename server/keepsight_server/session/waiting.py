"""An add or a correction that has been accepted and not yet carried out."""

from dataclasses import dataclass
from typing import Self

from keepsight.storage.v1 import storage_pb2 as stored
from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import Box, InvalidBoxError

from ..errors import Refusal
from ..media.frames import Size, size_of
from .timeline import Moment


@dataclass(slots=True, eq=False)
class Waiting:
    command: pb.Command
    frame_id: int
    """It applies to the first frame with this id or a higher one."""
    due: bool = False
    """That frame has passed, so it applies to the next one tracked."""
    drawn_at: Moment | None = None
    """The frame of a late box."""
    bound: bool = False
    """That frame has arrived, and `frame_id` is its id."""
    bad_frame_count: int = 0
    """How many frames it has been due on that had no picture."""

    @classmethod
    def of(cls, saved: stored.Waiting) -> Self:
        # A copy, since a part keeps the whole message that it came in alive.
        command = pb.Command()
        command.CopyFrom(saved.command)
        drawn_at = Moment.of(saved.drawn_at) if saved.HasField("drawn_at") else None
        return cls(command, saved.frame_id, saved.due, drawn_at)

    def to_message(self) -> stored.Waiting:
        drawn_at = self.drawn_at.to_message() if self.drawn_at else None
        return stored.Waiting(
            command=self.command, frame_id=self.frame_id, due=self.due, drawn_at=drawn_at
        )

    @property
    def target_id(self) -> str:
        return self.command.target_id

    @property
    def adds(self) -> bool:
        return self.command.HasField("add")

    @property
    def learns(self) -> bool:
        return self.adds or self.command.correct.forget_appearance

    @property
    def names_frame(self) -> bool:
        return self.command.HasField("at_frame_id") or self.command.HasField("at_time_us")

    @property
    def awaits_time(self) -> bool:
        """Which frame it means is known only when that frame is shown."""
        return not self.due and self.command.HasField("at_time_us")

    def box_on(self, size: Size) -> Box:
        """The command's box in the pixels of a picture of that size."""
        action = self.command.add if self.adds else self.command.correct
        drawn_on = self.drawn_at.size if self.drawn_at else size
        if action.HasField("drawn_on"):
            drawn_on = size_of(action.drawn_on)
        if not all(drawn_on):
            raise Refusal(pb.ERROR_REASON_INVALID_BOX, "the box's picture size has no area")
        return rescaled(Box.checked(box_of(action.box), *drawn_on), drawn_on, size)

    def failure(self, error: Refusal | InvalidBoxError) -> pb.CommandResult:
        return pb.CommandResult(
            command_id=self.command.command_id, target_id=self.target_id, error=describe(error)
        )


def describe(error: Refusal | InvalidBoxError) -> pb.Error:
    if isinstance(error, InvalidBoxError):
        error = Refusal(pb.ERROR_REASON_INVALID_BOX, str(error))
    return error.to_message()


def unknown_target(target_id: str) -> Refusal:
    message = f"there is no target {target_id!r}: it ended, was removed or was never added"
    return Refusal(pb.ERROR_REASON_UNKNOWN_TARGET, message)


def frame_not_available(cause: str) -> Refusal:
    return Refusal(pb.ERROR_REASON_FRAME_NOT_AVAILABLE, cause)


def box_of(message: pb.Box) -> Box:
    return Box(message.x, message.y, message.width, message.height)


def box_message(box: Box) -> pb.Box:
    return pb.Box(x=box.x, y=box.y, width=box.width, height=box.height)


def rescaled(box: Box, old: Size, new: Size) -> Box:
    return box.rescaled(new[0] / old[0], new[1] / old[1])
