"""What a session asks of its frames, whether they come as still images or as video."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Generator, Iterable
from typing import Any

from keepsight_trackers import Frame

from ..errors import Refusal
from .frames import EncodedFrame, ReadyFrame, Size
from .history import FrameHistory

ReserveMemory = Callable[[int], bool]
"""Asks the worker for that many more bytes before they are used. False refuses them."""

PausingRead = Generator[None, None, Frame | None]
"""Pauses after each packet that it decodes on the way, and returns the picture if there is one."""


class Replay(ABC):
    """Reads answered frames once more, in display order, without disturbing the newer ones."""

    @abstractmethod
    def read(self, frame_id: int, reduction: int) -> PausingRead: ...

    def read_now(self, frame_id: int, reduction: int) -> Frame | None:
        """Like `read`, without a pause."""
        read = self.read(frame_id, reduction)
        try:
            while True:
                next(read)
        except StopIteration as end:
            picture: Frame | None = end.value
            return picture

    def finish(self) -> None:  # noqa: B027 (optional)
        """Called when the replay has reached the present."""

    @property
    def memory_bytes(self) -> int:
        return 0


class FrameSource(ABC):
    """Takes frames in the order sent, and hands them back in display order."""

    history: FrameHistory[Any]

    @property
    def held_ids(self) -> Collection[int]:
        """The frames that were taken and have not been handed back yet."""
        return ()

    @property
    def memory_bytes(self) -> int:
        """What it holds beside its history. Any thread may read it."""
        return 0

    @abstractmethod
    def push(self, frame: EncodedFrame, needs_pictures: bool) -> list[ReadyFrame]:
        """Takes a frame, and hands back those that are now ready for a result.

        Some have an error or await a keyframe. `picture` works for the others, provided that
        `needs_pictures` was set or the frame has detections.
        """

    def flush(self, needs_pictures: bool) -> list[ReadyFrame]:
        """Hands back every held frame."""
        return []

    @abstractmethod
    def measure(self, ready: ReadyFrame) -> Size:
        """The upright size of a frame, without decoding it. Raises DecodeError."""

    @abstractmethod
    def picture(self, ready: ReadyFrame, reduction: int) -> Frame:
        """The upright picture, which may be up to `reduction` times smaller. Raises DecodeError."""

    @abstractmethod
    def replay(self) -> Replay: ...

    def earlier_picture(self, frame_id: int, reduction: int) -> Frame | None:
        """The picture of an answered frame, if it can be had, read without a pause."""
        if not self.history.holds(frame_id):
            return None
        try:
            return self.replay().read_now(frame_id, reduction)
        except Refusal:  # there is no memory for another decoder
            return None

    def expect_detections(self, late_frame_count: int) -> None:  # noqa: B027 (optional)
        """Says that detections have come that many frames late, and that more will follow."""

    @abstractmethod
    def is_quick(self, frame: EncodedFrame) -> bool:
        """Whether pushing this frame, with no need of pictures, is sure to take next to no time."""

    def save(self) -> list[EncodedFrame]:
        """The recent frames to store for late commands. A client replays video itself."""
        return []

    def restore(self, frames: Iterable[EncodedFrame]) -> None:  # noqa: B027 (optional)
        """Takes back what `save` gave."""
