"""A frame as the client sent it, and as a source hands it back. Neither is ever changed."""

from enum import StrEnum, auto
from typing import NamedTuple, Self

from keepsight_trackers import Detection, Frame

from ..errors import Failure, Reason, Refusal
from .decoding import DecodeError, DecodeReason

Size = tuple[int, int]

_DETECTION_BYTES = 384  # about, with a short label
_REASONS = {
    DecodeReason.EMPTY: Reason.EMPTY_FRAME,
    DecodeReason.CORRUPT: Reason.CORRUPT_FRAME,
    DecodeReason.TOO_LARGE: Reason.FRAME_TOO_LARGE,
    DecodeReason.UNSUPPORTED: Reason.UNSUPPORTED_FORMAT,
}


class Payload(StrEnum):
    NONE = auto()
    IMAGE = auto()
    RAW = auto()
    PACKET = auto()


class RawLayout(NamedTuple):
    pixel_format: str
    width: int
    height: int


class DetectionBatch(NamedTuple):
    """What one run of a detector found. It is empty if it has an `error`."""

    detections: tuple[Detection, ...] = ()
    error: Failure | None = None

    @property
    def memory_bytes(self) -> int:
        return len(self.detections) * _DETECTION_BYTES


class EncodedFrame(NamedTuple):
    """An image file, raw pixels or a video packet, with what the client says about it."""

    frame_id: int
    arrived: float
    """When the worker read it, by `perf_counter`."""
    payload: Payload
    data: bytes
    time_us: int | None = None
    """Its capture time, or else a packet's presentation time."""
    gap: bool = False
    """Data was lost before it."""
    clock_jump: bool = False
    damaged: bool = False
    raw_layout: RawLayout | None = None
    presentation_us: int = 0
    keyframe: bool = True
    decode_only: bool = False
    """It is replayed after a resume to rebuild the decoder's state, and gets no result."""
    rejection: Failure | None = None
    """Why the worker will not read it."""
    batch: DetectionBatch | None = None
    """The detections that came with it, if the detector ran."""

    @property
    def detections(self) -> tuple[Detection, ...] | None:
        """None if the detector did not run, or if its boxes were refused."""
        return None if self.batch is None or self.batch.error else self.batch.detections

    def rejected(self, failure: Failure) -> Self:
        """A stand-in without the bytes, so that the frame's result keeps its place in the order."""
        return self._replace(data=b"", rejection=failure)


class ReadyFrame(NamedTuple):
    """A frame whose turn has come, in display order, with what its source has found out."""

    frame: EncodedFrame
    error: Failure | None = None
    awaits_keyframe: bool = False
    size: Size = (0, 0)
    """The size of a video frame. Ask the source, which can also measure a still image."""
    decoded: Frame | None = None
    """The picture of a video frame, before it is turned upright. Ask the source for this too."""


def decode_failure(error: DecodeError) -> Failure:
    return Refusal(_REASONS[error.reason], str(error)).failure


def turned_size(size: Size, quarter_turns: int) -> Size:
    return (size[1], size[0]) if quarter_turns % 2 else size
