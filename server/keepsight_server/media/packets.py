"""Checked video packets, and decoding them within the worker's memory."""

from typing import NamedTuple, Self

from keepsight_trackers import Frame

from ..errors import Reason, Refusal
from .decoding import VideoDecoder
from .history import FrameHistory
from .source import ReserveMemory

MAX_HELD = 17  # the codecs reorder 16 pictures at most

Pictures = list[tuple[int, Frame]]
"""Decoded pictures in display order, each with its frame's id."""


class Packet(NamedTuple):
    """A video packet whose headers have been checked, with all that is needed to decode it."""

    frame_id: int
    data: bytes
    presentation_us: int
    keyframe: bool
    intra_refresh: bool
    """It is a keyframe whose picture becomes whole only some frames later."""
    gap: bool
    """The packet before it was lost, refused or never sent."""


class PacketDecoder:
    """A decoder that reserves its memory before it takes any."""

    def __init__(self, stream: VideoDecoder, reserve_memory: ReserveMemory) -> None:
        self.stream = stream
        self.memory_bytes = 0
        self._reserve_memory = reserve_memory

    def fork(self) -> Self:
        return type(self)(self.stream.fork(), self._reserve_memory)

    def decode(self, packet: Packet) -> Pictures:
        """Raises DecodeError for a bad packet, and a Refusal if there is no memory."""
        extra = self.stream.needed_bytes - self.memory_bytes
        if extra > 0:
            if not self._reserve_memory(extra):
                message = f"the worker has no memory left for a video decoder of {extra >> 20} MB"
                raise Refusal(Reason.OUT_OF_MEMORY, message)
            self.memory_bytes += extra
        before = self.stream.flush() if packet.gap and packet.keyframe else []
        return before + self.stream.decode(packet.data, packet.frame_id, packet.gap)

    def flush(self) -> Pictures:
        self.memory_bytes = 0
        return self.stream.flush()

    def reset(self) -> None:
        self.memory_bytes = 0
        self.stream.reset()


def preroll(
    history: FrameHistory[Packet], frame_id: int, expects_leading: bool = False
) -> list[Packet]:
    """The packets needed to decode that frame and all that came after it.

    In an open GOP, leading pictures are sent after a keyframe but shown before it, and need the
    GOP before. `expects_leading` says that such pictures may be yet to come.
    """
    packets = history.from_keyframe_of(frame_id)
    if not packets or packets[0].gap:
        return packets
    keyframe = packets[0]
    has_leading = any(
        each.frame_id >= frame_id and each.presentation_us < keyframe.presentation_us
        for each in packets[1:MAX_HELD]
    )
    if expects_leading or has_leading or keyframe.intra_refresh:
        return history.from_keyframe_of(keyframe.frame_id - 1) or packets
    return packets
