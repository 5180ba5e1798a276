"""A frame on its way through a session."""

from dataclasses import dataclass
from typing import Self

from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import Frame

from ..errors import Refusal
from .decoding import DecodeError, DecodeReason

Size = tuple[int, int]

_GAPS = (pb.DISCONTINUITY_GAP, pb.DISCONTINUITY_RESTART)
_CLOCK_JUMPS = (pb.DISCONTINUITY_CLOCK_JUMP, pb.DISCONTINUITY_RESTART)
_REASONS = {
    DecodeReason.EMPTY: pb.ERROR_REASON_EMPTY_FRAME,
    DecodeReason.CORRUPT: pb.ERROR_REASON_CORRUPT_FRAME,
    DecodeReason.TOO_LARGE: pb.ERROR_REASON_FRAME_TOO_LARGE,
    DecodeReason.UNSUPPORTED: pb.ERROR_REASON_UNSUPPORTED_FORMAT,
}


@dataclass(slots=True, eq=False)
class Incoming:
    """Each read of a message's bytes copies them, so they are read once and kept here."""

    frame_id: int
    arrived: float
    payload: str | None
    data: bytes = b""
    time_us: int | None = None
    gap: bool = False
    clock_jump: bool = False
    damaged: bool = False
    layout: tuple["pb.PixelFormat.ValueType", int, int] | None = None
    pixels_start: int = 0
    """Where raw pixels begin in `data`, which may be the whole message that they came in."""
    presentation_us: int = 0
    keyframe: bool = True
    decode_only: bool = False

    # What the source finds out.
    size: Size = (0, 0)
    gradual: bool = False
    """A keyframe of intra refresh, from which the picture is whole only some frames later."""
    picture: Frame | None = None
    error: pb.Error | None = None
    awaits_keyframe: bool = False
    decode_seconds: float = 0.0

    @classmethod
    def of(cls, message: pb.Frame, arrived: float) -> Self:
        frame = cls(message.frame_id, arrived, message.WhichOneof("payload"))
        if frame.payload == "image":
            frame.data = message.image
        elif frame.payload == "raw":
            raw = message.raw
            frame.data, frame.layout = raw.data, (raw.format, raw.width, raw.height)
        elif frame.payload == "packet":
            packet = message.packet
            frame.data, frame.keyframe = packet.data, packet.keyframe
            frame.decode_only = packet.decode_only
            frame.time_us = frame.presentation_us = packet.presentation_time_us
        if message.HasField("capture_time_us"):
            frame.time_us = message.capture_time_us
        frame.damaged = message.damaged
        if mark := message.discontinuity:
            frame.gap, frame.clock_jump = mark in _GAPS, mark in _CLOCK_JUMPS
        return frame

    @property
    def pixels(self) -> memoryview:
        return memoryview(self.data)[self.pixels_start :]

    def as_still(self) -> pb.Frame:
        """The id and the pixels of a still image, as a message again."""
        if self.layout is None:
            return pb.Frame(frame_id=self.frame_id, image=self.data, damaged=self.damaged)
        layout, width, height = self.layout
        raw = pb.RawImage(format=layout, width=width, height=height, data=bytes(self.pixels))
        return pb.Frame(frame_id=self.frame_id, raw=raw, damaged=self.damaged)

    def fail(self, cause: DecodeError) -> None:
        self.error = Refusal(_REASONS[cause.reason], str(cause)).to_message()


def turned_size(size: Size, quarter_turns: int) -> Size:
    return (size[1], size[0]) if quarter_turns % 2 else size


def size_message(size: Size) -> pb.Size:
    return pb.Size(width=size[0], height=size[1])


def size_of(message: pb.Size) -> Size:
    return message.width, message.height
