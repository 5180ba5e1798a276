"""Video packets: put into display order, and decoded only while there is something to track."""

from collections.abc import Collection
from typing import NamedTuple

from keepsight_trackers import Frame

from ..errors import Failure, Reason, Refusal
from .decoding import DecodeError, VideoDecoder
from .frames import EncodedFrame, Payload, ReadyFrame, Size, decode_failure, turned_size
from .history import FrameHistory
from .packets import MAX_HELD, Packet, PacketDecoder, Pictures, preroll
from .source import FrameSource, Replay, ReserveMemory
from .video_replay import VideoReplay

_QUICK_BYTES = 1 << 20  # the headers of a packet up to this size are read in next to no time
_START_CODES = (b"\0\0\1", b"\0\0\0\1")
_STILL_PAYLOADS = (Payload.IMAGE, Payload.RAW)
# A group of pictures (GOP) past either of these would take over a second to decode on demand.
_LONG_GOP_PACKETS = 320
_LONG_GOP_BYTES = 32 << 20
# After detections, decoding goes on for this many packets even with nothing to track. Otherwise
# each run of the detector would cost a decode from the last keyframe.
_DETECTOR_PAUSE_PACKETS = 120
_MAX_RECENT_PICTURES = 64
_SPARE_PICTURES = 4  # for a detector whose delay varies
_NOT_A_PACKET = Failure(Reason.UNSUPPORTED_FORMAT, "a video session takes only video packets")
_NO_PICTURE = Failure(Reason.CORRUPT_FRAME, "the video packet gave no picture")


class _GopLength:
    """Whether the camera's current GOP is long, or the one before it was."""

    def __init__(self) -> None:
        self.is_long = False
        self._packet_count = self._bytes = 0

    def count(self, packet: Packet) -> None:
        if packet.keyframe:
            self.is_long = self._is_over
            self._packet_count = self._bytes = 0
        self._packet_count += 1
        self._bytes += len(packet.data)
        self.is_long |= self._is_over

    @property
    def _is_over(self) -> bool:
        return self._packet_count > _LONG_GOP_PACKETS or self._bytes > _LONG_GOP_BYTES


class _HeldFrame(NamedTuple):
    """A frame that waits for its turn. These sort into display order."""

    display_order: tuple[int, int, int]
    frame: EncodedFrame
    size: Size


class VideoSource(FrameSource):
    """While decoding, the decoder decides the order. While not, presentation times do.

    A camera with long GOPs is decoded all the time, and its recent pictures are kept. Its packets
    can then be dropped, and a late box need not decode them again.
    """

    def __init__(
        self, history_bytes: int, quarter_turns: int, codec: str, reserve_memory: ReserveMemory
    ) -> None:
        self.history: FrameHistory[Packet] = FrameHistory(history_bytes)
        self._quarter_turns = quarter_turns
        self._decoder = PacketDecoder(VideoDecoder(codec), reserve_memory)
        self._held: dict[int, _HeldFrame] = {}
        self._gop = _GopLength()
        self._size: Size = (0, 0)
        self._reorder_depth = 0
        self._sender_marks_keyframes = False
        self._needs_keyframe = True
        self._lost_packet = False
        self._decoding = False
        """The decoder has had every packet since a keyframe."""
        self._has_decoded_picture = False
        """The decoder has given a picture since it last started."""
        self._segment = 0
        """Counts keyframes and clock jumps. Presentation times compare only between two of them."""
        self._packets_until_idle = 0
        """Above 0 while a detector is at work."""
        self._recent_picture_count = 0
        """How many pictures are kept for its late detections."""

    @property
    def held_ids(self) -> Collection[int]:
        return self._held

    @property
    def memory_bytes(self) -> int:
        return self._decoder.memory_bytes

    def push(self, frame: EncodedFrame, needs_pictures: bool) -> list[ReadyFrame]:
        ready = []
        if frame.detections:
            self.expect_detections(0)
        if self._packets_until_idle:
            self._packets_until_idle -= 1
            needs_pictures = True
        elif self._recent_picture_count and not self._gop.is_long:
            self._recent_picture_count = 0
            self.history.limit_pictures(0)
        if frame.gap and (frame.keyframe or frame.clock_jump):  # the camera has started afresh
            ready = self.flush(needs_pictures)
            self._needs_keyframe = True
        if frame.decode_only and not (self._decoding or self._held):
            needs_pictures = False  # the next packet that is shown decodes only what it needs
        needs_pictures |= self._gop.is_long
        if self._decoding and not needs_pictures:
            self._stop_decoding()

        packet = self._admit(frame)
        if isinstance(packet, ReadyFrame):
            return ready if frame.decode_only else [*ready, packet]
        if not frame.decode_only:
            order = self._segment, frame.presentation_us, frame.frame_id
            size = turned_size(self._size, self._quarter_turns)
            self._held[frame.frame_id] = _HeldFrame(order, frame, size)
        if not needs_pictures:
            return ready + self._release(len(self._held) - self._reorder_depth)
        return ready + self._decode([packet] if self._decoding else self._restart(frame.frame_id))

    def flush(self, needs_pictures: bool) -> list[ReadyFrame]:
        if not (self._held and (needs_pictures or self._packets_until_idle)):
            return self._release(len(self._held))
        ready = [] if self._decoding else self._decode(self._restart(min(self._held)))
        ready += self._match(self._decoder.flush())
        ready += self._give_up(len(self._held))
        self._stop_decoding()
        return ready

    def measure(self, ready: ReadyFrame) -> Size:
        return ready.size

    def picture(self, ready: ReadyFrame, reduction: int) -> Frame:
        assert ready.decoded is not None
        return ready.decoded.turned(self._quarter_turns)

    def replay(self) -> Replay:
        return VideoReplay(self.history, self._decoder.fork(), self._quarter_turns, self._take_over)

    def fork_decoder(self) -> VideoDecoder:
        """A decoder that knows the stream's parameter sets, for use on another thread."""
        return self._decoder.stream.fork()

    def expect_detections(self, late_frame_count: int) -> None:
        self._packets_until_idle = _DETECTOR_PAUSE_PACKETS
        if late_frame_count:
            wanted = min(late_frame_count + _SPARE_PICTURES, _MAX_RECENT_PICTURES)
            self._recent_picture_count = max(self._recent_picture_count, wanted)

    def is_quick(self, frame: EncodedFrame) -> bool:
        slow = self._needs_keyframe or frame.gap or self._gop.is_long or self._packets_until_idle
        return not slow and len(frame.data) < _QUICK_BYTES

    def _take_over(self, decoder: PacketDecoder, last_id: int) -> None:
        """Goes on with a replay's decoder, which saves decoding the same packets again."""
        newest = self.history.newest
        up_to_date = newest is not None and newest.frame_id == last_id
        if up_to_date and not (self._decoding or self._needs_keyframe or self._reorder_depth):
            self._decoder, self._decoding, self._has_decoded_picture = decoder, True, True

    def _admit(self, frame: EncodedFrame) -> Packet | ReadyFrame:
        """Checks a packet and keeps it in the history, or returns why it cannot be used."""
        if frame.payload in _STILL_PAYLOADS and not frame.rejection:
            return ReadyFrame(frame, _NOT_A_PACKET)
        gap = frame.gap or self._lost_packet or self._needs_keyframe
        self._lost_packet = True  # until it has passed the checks
        if frame.rejection:
            return ReadyFrame(frame, frame.rejection)
        try:
            packet, size = self._probe(frame, gap)
            if packet.keyframe and (self._needs_keyframe or size != self._size):
                self._reorder_depth = self._decoder.stream.reorder_depth_of(packet.data)
        except DecodeError as error:
            return ReadyFrame(frame, decode_failure(error))
        can_decode = not self._needs_keyframe and (self._decoding or self.history.newest)
        if not (packet.keyframe or can_decode):
            return ReadyFrame(frame, awaits_keyframe=True)

        if self._needs_keyframe:
            self._stop_decoding()
        self._needs_keyframe = self._lost_packet = False
        self._size = size
        self._segment += packet.keyframe or frame.clock_jump
        self._gop.count(packet)
        self.history.append(packet, pin_gop=not (self._gop.is_long and self._decoding))
        return packet

    def _probe(self, frame: EncodedFrame, gap: bool) -> tuple[Packet, Size]:
        """Settles whether a packet is a keyframe, and how large its picture is."""
        keyframe, intra_refresh, size = frame.keyframe, False, self._size
        # Reading headers is a third of what an idle camera costs, so the sender's mark is trusted.
        trusted = self._sender_marks_keyframes and not (keyframe or self._needs_keyframe)
        if not (trusted and frame.data.startswith(_START_CODES)):
            info = self._decoder.stream.probe(frame.data)
            if info.keyframe:
                self._sender_marks_keyframes = frame.keyframe
            keyframe = info.keyframe or (frame.keyframe and info.width > 0)
            intra_refresh = info.gradual or not info.keyframe
            size = (info.width, info.height) if info.width else size
        packet = Packet(
            frame.frame_id, frame.data, frame.presentation_us, keyframe, intra_refresh, gap
        )
        return packet, size

    def _restart(self, frame_id: int) -> list[Packet]:
        """Resets the decoder. Returns the packets that that frame and all held ones need."""
        self._stop_decoding()
        oldest = min(self._held, default=frame_id)
        keyframe = self.history.keyframe_of(oldest)
        keyframe_is_held = keyframe is not None and keyframe.frame_id in self._held
        return preroll(self.history, oldest, self._reorder_depth > 0 and keyframe_is_held)

    def _decode(self, packets: list[Packet]) -> list[ReadyFrame]:
        if not packets:
            self._needs_keyframe = True
            return self._give_up(len(self._held))
        ready: list[ReadyFrame] = []
        self._decoding = True
        for packet in packets:
            try:
                ready += self._match(self._decoder.decode(packet))
            except DecodeError as error:
                if held := self._held.pop(packet.frame_id, None):
                    ready.append(ReadyFrame(held.frame, decode_failure(error)))
            except Refusal as no_memory:
                # The packets stay in the history, so the next one can try again.
                self._stop_decoding()
                frames = self._take_first(len(self._held))
                return ready + [ReadyFrame(each.frame, no_memory.failure) for each in frames]
        self._reorder_depth = self._decoder.stream.reorder_depth
        overdue_count = len(self._held) - (MAX_HELD if self._reorder_depth else 0)
        return ready + self._give_up(overdue_count)

    def _match(self, pictures: Pictures) -> list[ReadyFrame]:
        """Pairs pictures with their frames. A frame that a later picture overtakes has none."""
        ready = []
        for frame_id, picture in pictures:
            if held := self._held.pop(frame_id, None):
                # Only a surplus is given up, since a sender's presentation times may be wrong.
                if (surplus := len(self._held) - self._reorder_depth) > 0:
                    overtaken_count = sum(each < held for each in self._held.values())
                    ready += self._give_up(min(surplus, overtaken_count))
                ready.append(ReadyFrame(held.frame, size=held.size, decoded=picture))
            if self._gop.is_long:
                self.history.keep_picture(frame_id, picture)
            elif self._recent_picture_count:
                self.history.keep_picture(frame_id, picture)
                self.history.limit_pictures(self._recent_picture_count)
            self._has_decoded_picture = True
        return ready

    def _release(self, count: int) -> list[ReadyFrame]:
        """Hands back the first frames in display order, undecoded."""
        return [ReadyFrame(each.frame, size=each.size) for each in self._take_first(count)]

    def _give_up(self, count: int) -> list[ReadyFrame]:
        """Hands back the first frames in display order, for which no picture will come."""
        error = _NO_PICTURE if self._has_decoded_picture else None
        frames = self._take_first(count)
        return [ReadyFrame(each.frame, error, awaits_keyframe=not error) for each in frames]

    def _take_first(self, count: int) -> list[_HeldFrame]:
        if count <= 0:
            return []
        first = sorted(self._held.values())[:count]
        for each in first:
            del self._held[each.frame.frame_id]
        return first

    def _stop_decoding(self) -> None:
        self._decoder.reset()
        self._decoding = self._has_decoded_picture = False
