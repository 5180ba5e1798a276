"""What every source offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import Self

from keepsight_client.frames import Codec, Frame

DEFAULT_RATE = 30.0


class Source(ABC):
    """Frames for `session.stream`, and the settings to open that session with."""

    name: str
    """The path or URL, without any password."""
    rate: float
    """Frames per second."""
    codec: Codec | None = None
    """Set when the frames are video packets."""
    rotation: int = 0
    """Degrees to turn the pictures clockwise for viewing."""
    pixel_aspect: Fraction = Fraction(1)
    """A stored pixel's width over its height. Boxes are in stored pixels, whatever their shape."""
    files: Sequence[Path] = ()
    """The local files that are read."""
    frame_count: int | None = None
    """How many frames to expect, when the source says."""
    live: bool = False
    """True for a camera, which neither ends nor waits for a slow reader."""

    @abstractmethod
    def __iter__(self) -> Iterator[Frame]: ...

    @abstractmethod
    def close(self) -> None:
        """End the iteration and release the source. Safe to call from any thread."""

    def describe(self, index: int) -> str:
        """How a message should refer to the frame at this place, counting from 0."""
        return f"frame {index}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r}>"
