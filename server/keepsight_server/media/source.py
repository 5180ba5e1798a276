"""What a session asks of its pictures, whether they come as still images or as video."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping

from keepsight_trackers import Frame

from .frames import Incoming, Size
from .history import History

Reading = Generator[None, None, Frame | None]
"""Pauses after each packet that it decodes on the way, and returns the picture if there is one."""


class Replay(ABC):
    """Reads answered frames once more, in display order, without disturbing the newer ones."""

    @abstractmethod
    def read(self, frame_id: int, reduction: int) -> Reading: ...

    def finish(self) -> None:  # noqa: B027 (optional)
        """Called when the replay has reached the present."""

    @property
    def memory_bytes(self) -> int:
        return 0


class Source(ABC):
    held: Mapping[int, Incoming] = {}
    """Frames taken and not yet handed back, by id."""

    def __init__(self, history: History, quarter_turns: int) -> None:
        self.history = history
        self._quarter_turns = quarter_turns

    @property
    def memory_bytes(self) -> int:
        """What it holds beside its history. Any thread may read it."""
        return 0

    @abstractmethod
    def push(self, frame: Incoming, wanted: bool) -> list[Incoming]:
        """Takes a frame and hands back those now ready for an answer, in display order.

        Some have an error or `awaits_keyframe`. The others have pictures only if `wanted`. A
        frame that comes with an error is not read.
        """

    def flush(self, wanted: bool) -> list[Incoming]:
        """Hands back every held frame."""
        return []

    @abstractmethod
    def measure(self, frame: Incoming) -> Size:
        """The size of a frame just handed back, without decoding it. Raises DecodeError."""

    @abstractmethod
    def picture(self, frame: Incoming, reduction: int) -> Frame:
        """The picture of a frame just handed back. Raises DecodeError."""

    @abstractmethod
    def replay(self) -> Replay: ...

    @abstractmethod
    def is_quick(self, frame: Incoming) -> bool:
        """Whether pushing this frame, unwanted, is sure to take next to no time."""
