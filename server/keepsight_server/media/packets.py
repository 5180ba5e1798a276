"""Decoding a session's video packets within the worker's memory, live or from its history."""

from collections import deque
from collections.abc import Callable
from typing import Self

from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import Frame

from ..errors import Refusal
from .decoding import DecodeError, VideoDecoder
from .frames import Incoming
from .history import History
from .source import Reading, Replay

MAX_HELD = 17  # the codecs reorder 16 pictures at most

_MAX_PICTURE_DELAY = 2 * MAX_HELD  # in packets: the B-frames shown first, and then the reordering
_SLOW_LEAD_IN = 60  # packets; what took more to reach is kept for the next late box

Pictures = list[tuple[int, Frame]]


class PacketDecoder:
    """A decoder that reserves its memory before it takes any."""

    def __init__(self, stream: VideoDecoder, reserve_memory: Callable[[int], bool]) -> None:
        self.stream = stream
        self.memory_bytes = 0
        self._reserve_memory = reserve_memory

    def fork(self) -> Self:
        return type(self)(self.stream.fork(), self._reserve_memory)

    def decode(self, packet: Incoming) -> Pictures:
        """Raises DecodeError for a bad packet, and a Refusal if there is no memory."""
        extra = self.stream.needed_bytes - self.memory_bytes
        if extra > 0:
            if not self._reserve_memory(extra):
                message = f"the worker has no memory left for a video decoder of {extra >> 20} MB"
                raise Refusal(pb.ERROR_REASON_OUT_OF_MEMORY, message)
            self.memory_bytes += extra
        before = self.stream.flush() if packet.gap and packet.keyframe else []
        return before + self.stream.decode(packet.data, packet.frame_id, packet.gap)

    def flush(self) -> Pictures:
        self.memory_bytes = 0
        return self.stream.flush()

    def reset(self) -> None:
        self.memory_bytes = 0
        self.stream.reset()


def lead_in(history: History, frame_id: int, early: bool = False) -> list[Incoming]:
    """The packets needed to decode that frame and all that came after it.

    `early` says that pictures shown before its keyframe may be yet to come.
    """
    packets = history.leading_to(frame_id)
    if not packets or packets[0].gap:
        return packets
    keyframe = packets[0]
    # In an open GOP, pictures shown before a keyframe follow it and need the run before.
    leading = any(
        each.frame_id >= frame_id and each.presentation_us < keyframe.presentation_us
        for each in packets[1:MAX_HELD]
    )
    if early or leading or keyframe.gradual:
        return history.leading_to(keyframe.frame_id - 1) or packets
    return packets


class VideoReplay(Replay):
    def __init__(
        self,
        history: History,
        decoder: PacketDecoder,
        quarter_turns: int,
        hand_over: Callable[[PacketDecoder, int], None],
    ) -> None:
        """`hand_over` is offered the decoder at the end, with the id of its last packet."""
        self._history = history
        self._decoder = decoder
        self._quarter_turns = quarter_turns
        self._hand_over = hand_over
        self._packets: deque[Incoming] = deque()
        self._last_id: int | None = None
        self._decoded: dict[int, Frame] = {}
        self._lead_in_count = 0

    @property
    def memory_bytes(self) -> int:
        return self._decoder.memory_bytes

    def read(self, frame_id: int, reduction: int) -> Reading:
        picture = self._history.pictures.get(frame_id)
        if picture is None:
            yield from self._decode_until(frame_id)
            picture = self._take(frame_id)
        return None if picture is None else picture.turned(self._quarter_turns)

    def finish(self) -> None:
        if self._last_id is not None:
            self._hand_over(self._decoder, self._last_id)

    def _decode_until(self, frame_id: int) -> Reading:
        delay = 0
        while frame_id not in self._decoded and delay < _MAX_PICTURE_DELAY:
            if not (self._packets or self._find_packets(frame_id)):
                self._decoded.update(self._decoder.flush())
                self._last_id = None
                break
            packet = self._packets.popleft()
            self._last_id = packet.frame_id
            try:
                self._decoded.update(self._decoder.decode(packet))
            except DecodeError:
                continue
            if packet.frame_id < frame_id:
                self._decoded.clear()
                self._lead_in_count += 1
                yield
            else:
                delay += 1
        return None

    def _find_packets(self, frame_id: int) -> bool:
        last_id = self._last_id
        if last_id is not None and (packets := self._history.leading_to(last_id)):
            self._packets.extend(each for each in packets if each.frame_id > last_id)
        else:
            self._decoder.reset()
            self._packets.extend(lead_in(self._history, frame_id))
        return bool(self._packets)

    def _take(self, frame_id: int) -> Frame | None:
        """Also drops the pictures shown before that one."""
        picture = None
        while frame_id in self._decoded:
            picture = self._decoded.pop(next(iter(self._decoded)))
        if picture is not None and self._lead_in_count > _SLOW_LEAD_IN:
            self._history.keep_picture(frame_id, picture)
        return picture
