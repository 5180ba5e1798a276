"""What a session asks of its pictures, whether they come as still images or as video."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence

from keepsight_trackers import Frame

from .frames import Incoming, Size
from .history import History
from .timeline import Moment


class Source(ABC):
    held: Mapping[int, Incoming] = {}
    """Frames taken and not yet handed back, by id."""

    def __init__(self, history: History, quarter_turns: int) -> None:
        self.history = history
        self._quarter_turns = quarter_turns

    @abstractmethod
    def push(self, frame: Incoming, wanted: bool) -> list[Incoming]:
        """Takes a frame and hands back those now ready for an answer, in display order.

        Some have an error or `awaits_keyframe`. The others have pictures only if `wanted`.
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
    def replay(
        self, moments: Sequence[Moment], reduction: Callable[[], int]
    ) -> Iterator[tuple[Moment, Frame]]:
        """The pictures of answered frames once more, without those that cannot be had."""

    @abstractmethod
    def is_quick(self, frame: Incoming) -> bool:
        """Whether pushing this frame, unwanted, is sure to take next to no time."""
