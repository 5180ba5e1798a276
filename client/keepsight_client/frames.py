"""What a caller sends as a frame, and with it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, SupportsFloat

type Codec = Literal["h264", "h265"]
type PixelFormat = Literal["bgr", "rgb", "grey", "nv12"]


class Array(Protocol):
    """A NumPy array of uint8. NumPy itself is never imported."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def tobytes(self) -> bytes: ...


type Pixels = bytes | bytearray | memoryview | Array


class Detection(NamedTuple):
    """An object that a detector has found, with no identity."""

    box: Iterable[SupportsFloat]
    """Its x, y, width and height, in the pixels of the picture as a viewer shows it."""
    score: SupportsFloat = 1.0
    """How sure the detector is, from 0 to 1."""
    label: str = ""
    """The kind of object. It matches only targets of that kind, or of none."""


@dataclass(frozen=True, slots=True)
class Frame:
    """A picture or video packet, with whatever is known about it."""

    data: Pixels
    """A JPEG, PNG, WebP or BMP file's bytes, an array, or an Annex B access unit."""
    time: float | None = None
    """When it was captured, in seconds on any clock. For a packet, its presentation time."""
    gap: bool = False
    """Data was lost before this frame. Video is tracked with caution until the next keyframe."""
    clock_jump: bool = False
    """The clock was set, so `time` says nothing about how much time has passed."""
    keyframe: bool | None = None
    """Whether decoding can start at this packet. Packets must say; pictures must not."""
    decode_only: bool = False
    """Later packets need this one, but it is not shown and gets no reply."""
    pixel_format: PixelFormat | None = None
    """The layout of raw pixels. An array is BGR or grey unless this says otherwise."""
    size: tuple[int, int] | None = None
    """The width and height of raw pixels that are given as bytes."""
    damaged: bool = False
    """The picture may be damaged. It is tracked with caution, and nothing is learned from it."""
    detections: Iterable[Detection] | None = None
    """What a detector found in it. None means that it did not run, and [] that it found nothing."""


type FrameLike = Frame | Pixels
