"""Decodes a session's recent video once more, for a late box."""

from collections import deque
from collections.abc import Callable

from keepsight_trackers import Frame

from .decoding import DecodeError
from .history import FrameHistory
from .packets import MAX_HELD, Packet, PacketDecoder, preroll
from .source import PausingRead, Replay

# A picture comes out after the B-frames that are shown before it, and after the reordering delay.
_MAX_DELAY_PACKETS = 2 * MAX_HELD
# A picture that took more packets than this to reach is kept for the next late box.
_SLOW_PREROLL_PACKETS = 60


class VideoReplay(Replay):
    def __init__(
        self,
        history: FrameHistory[Packet],
        decoder: PacketDecoder,
        quarter_turns: int,
        hand_over: Callable[[PacketDecoder, int], None],
    ) -> None:
        """`hand_over` is offered the decoder at the end, with the id of its last packet."""
        self._history = history
        self._decoder = decoder
        self._quarter_turns = quarter_turns
        self._hand_over = hand_over
        self._packets: deque[Packet] = deque()
        self._last_id: int | None = None
        self._decoded: dict[int, Frame] = {}
        self._preroll_count = 0

    @property
    def memory_bytes(self) -> int:
        return self._decoder.memory_bytes

    def read(self, frame_id: int, reduction: int) -> PausingRead:
        picture = self._history.kept_picture(frame_id)
        if picture is None:
            yield from self._decode_until(frame_id)
            picture = self._take(frame_id)
        return None if picture is None else picture.turned(self._quarter_turns)

    def finish(self) -> None:
        if self._last_id is not None:
            self._hand_over(self._decoder, self._last_id)

    def _decode_until(self, frame_id: int) -> PausingRead:
        delay = 0
        while frame_id not in self._decoded and delay < _MAX_DELAY_PACKETS:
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
                self._preroll_count += 1
                yield
            else:
                delay += 1
        return None

    def _find_packets(self, frame_id: int) -> bool:
        last_id = self._last_id
        if last_id is not None and (packets := self._history.from_keyframe_of(last_id)):
            self._packets.extend(each for each in packets if each.frame_id > last_id)
        else:
            self._decoder.reset()
            self._packets.extend(preroll(self._history, frame_id))
        return bool(self._packets)

    def _take(self, frame_id: int) -> Frame | None:
        """Returns that frame's picture, and drops the pictures that are shown before it."""
        picture = None
        while frame_id in self._decoded:
            picture = self._decoded.pop(next(iter(self._decoded)))
        if picture is not None and self._preroll_count > _SLOW_PREROLL_PACKETS:
            self._history.keep_picture(frame_id, picture)
        return picture
