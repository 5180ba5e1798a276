"""Video packets: put into display order, and decoded only while there is something to track."""

from collections.abc import Callable
from time import perf_counter

from keepsight_trackers import Frame

from ..errors import Refusal
from .decoding import DecodeError, DecodeReason, VideoDecoder
from .frames import Incoming, Size, turned_size
from .history import History
from .packets import MAX_HELD, PacketDecoder, Pictures, VideoReplay, lead_in
from .source import Replay, Source

_QUICK_BYTES = 1 << 20
_START_CODES = (b"\0\0\1", b"\0\0\0\1")
# A group of pictures past either of these would take over a second to decode on demand.
_LONG_GROUP_PACKETS = 320
_LONG_GROUP_BYTES = 32 << 20


class _GroupLength:
    """Whether the camera's current group of pictures is long, or the one before it was."""

    def __init__(self) -> None:
        self.is_long = False
        self._packet_count = self._bytes = 0

    def count(self, packet: Incoming) -> None:
        if packet.keyframe:
            self.is_long = self._is_over
            self._packet_count = self._bytes = 0
        self._packet_count += 1
        self._bytes += len(packet.data)
        self.is_long |= self._is_over

    @property
    def _is_over(self) -> bool:
        return self._packet_count > _LONG_GROUP_PACKETS or self._bytes > _LONG_GROUP_BYTES


class Video(Source):
    """While decoding, the decoder decides the order. While not, presentation times do.

    A camera with long groups of pictures is decoded all the time, and its recent pictures are
    kept. Its packets can then be dropped, and a late box need not decode them again.
    """

    def __init__(
        self,
        history: History,
        quarter_turns: int,
        codec: str,
        reserve_memory: Callable[[int], bool],
    ) -> None:
        super().__init__(history, quarter_turns)
        self.held: dict[int, Incoming] = {}
        self._decoder = PacketDecoder(VideoDecoder(codec), reserve_memory)
        self._decoding = False  # the decoder has had every packet since a keyframe
        self._broken = True  # nothing can be decoded before the next keyframe
        self._lost_packet = False
        self._shown_since_break = False
        self._sender_marks_keyframes = False
        self._group = _GroupLength()
        self._depth = 0
        self._size: Size = (0, 0)
        # Presentation times are compared only within a stretch, since the clock may jump between.
        self._stretch = 0
        self._places: dict[int, tuple[int, int, int]] = {}

    @property
    def memory_bytes(self) -> int:
        return self._decoder.memory_bytes

    def push(self, frame: Incoming, wanted: bool) -> list[Incoming]:
        ready = []
        if frame.gap and (frame.keyframe or frame.clock_jump):
            ready = self.flush(wanted)
            self._broken = True
        if frame.decode_only and not (self._decoding or self.held):
            wanted = False  # the next packet that is shown decodes only as many as it needs
        wanted |= self._group.is_long
        if self._decoding and not wanted:
            self._stop_decoding()
        try:
            usable = self._admit(frame)
        except DecodeError as error:
            frame.fail(error)
            usable = False
        if not usable or not (wanted or self._depth or self.held):
            return ready if frame.decode_only else [*ready, frame]
        if not frame.decode_only:
            self.held[frame.frame_id] = frame
            self._places[frame.frame_id] = (self._stretch, frame.presentation_us, frame.frame_id)
        if not wanted:
            return ready + self._release(len(self.held) - self._depth)
        return ready + self._decode([frame] if self._decoding else self._catch_up(frame))

    def flush(self, wanted: bool) -> list[Incoming]:
        if not self.held:
            return []
        if not wanted:
            return self._release(len(self.held))
        ready = [] if self._decoding else self._decode(self._catch_up())
        ready += self._match(self._decoder.flush())
        ready += self._give_up(list(self.held))
        self._stop_decoding()
        return ready

    def measure(self, frame: Incoming) -> Size:
        return frame.size

    def picture(self, frame: Incoming, reduction: int) -> Frame:
        picture, frame.picture = frame.picture, None
        assert picture is not None
        return picture.turned(self._quarter_turns)

    def replay(self) -> Replay:
        return VideoReplay(self.history, self._decoder.fork(), self._quarter_turns, self._take_over)

    def is_quick(self, frame: Incoming) -> bool:
        slow = self._broken or frame.gap or self._group.is_long
        return not slow and len(frame.data) < _QUICK_BYTES

    def _take_over(self, decoder: PacketDecoder, last_id: int) -> None:
        """Goes on with a replay's decoder, which saves decoding the same packets again."""
        runs = self.history.runs
        up_to_date = bool(runs) and runs[-1][-1].frame_id == last_id
        if up_to_date and not (self._decoding or self._broken or self._depth):
            self._decoder, self._decoding, self._shown_since_break = decoder, True, True

    def _admit(self, frame: Incoming) -> bool:
        """Checks a packet, and keeps it unless it has to wait for a keyframe."""
        if frame.error:
            self._lost_packet = True
            return False
        if frame.payload in ("image", "raw"):
            raise DecodeError(DecodeReason.UNSUPPORTED, "a video session takes only video packets")
        after_loss = self._lost_packet or frame.gap
        self._lost_packet = True  # unless it passes the checks
        size = self._probe(frame)
        if not frame.keyframe and (self._broken or not (self._decoding or self.history.runs)):
            frame.awaits_keyframe = True
            return False
        if frame.keyframe and (self._broken or size != self._size):
            self._depth = self._decoder.stream.reorder_depth_of(frame.data)
        frame.gap = after_loss or self._broken  # a replay must know of it too
        if self._broken:
            self._stop_decoding()
        self._broken = self._lost_packet = False
        self._size = size
        frame.size = turned_size(size, self._quarter_turns)
        self._stretch += frame.keyframe or frame.clock_jump
        self._group.count(frame)
        self.history.spares_last_run = not (self._group.is_long and self._decoding)
        self.history.append(frame)
        return True

    def _probe(self, frame: Incoming) -> Size:
        """Settles whether a packet is a keyframe, and returns the size of its picture."""
        ordinary = self._sender_marks_keyframes and not (frame.keyframe or self._broken)
        if ordinary and frame.data.startswith(_START_CODES):
            return self._size  # reading headers is a third of what an idle camera costs us
        info = self._decoder.stream.probe(frame.data)
        if info.keyframe:
            self._sender_marks_keyframes = frame.keyframe
        frame.keyframe = info.keyframe or (frame.keyframe and info.width > 0)
        frame.gradual = info.gradual or not info.keyframe
        return (info.width, info.height) if info.width else self._size

    def _catch_up(self, newest: Incoming | None = None) -> list[Incoming]:
        """Starts the decoder afresh, and returns the packets that bring it to the present."""
        self._stop_decoding()
        oldest = min(self.held, default=newest.frame_id if newest else 0)
        keyframe = self.history.keyframe_of(oldest)
        early = self._depth > 0 and keyframe is not None and keyframe.frame_id in self.held
        return lead_in(self.history, oldest, early)

    def _decode(self, packets: list[Incoming]) -> list[Incoming]:
        if not packets:
            self._broken = True
            return self._give_up(list(self.held))
        started = perf_counter()
        ready: list[Incoming] = []
        self._decoding = True
        for packet in packets:
            try:
                ready += self._match(self._decoder.decode(packet))
            except DecodeError as error:
                if packet.frame_id in self.held:
                    self._take(packet.frame_id).fail(error)
                    ready.append(packet)
            except Refusal as no_memory:
                return ready + self._fail_held(no_memory)
        packets[-1].decode_seconds = perf_counter() - started
        self._depth = self._decoder.stream.reorder_depth
        overdue = len(self.held) - (MAX_HELD if self._depth else 0)
        return ready + self._give_up(self._first_shown(overdue))

    def _fail_held(self, cause: Refusal) -> list[Incoming]:
        """The packets stay in the history, so the next one can try again."""
        self._stop_decoding()
        frames = self._release(len(self.held))
        for frame in frames:
            frame.error = cause.to_message()
        return frames

    def _match(self, pictures: Pictures) -> list[Incoming]:
        """Pairs pictures with their frames, behind any frames that they show to have none."""
        ready = []
        for frame_id, picture in pictures:
            if place := self._places.get(frame_id):
                # Only a surplus is given up, since a sender's presentation times may be wrong.
                surplus = self._first_shown(len(self.held) - 1 - self._depth)
                ready += self._give_up([each for each in surplus if self._places[each] < place])
                frame = self._take(frame_id)
                frame.picture = picture
                ready.append(frame)
            if self._group.is_long:
                self.history.keep_picture(frame_id, picture)
            self._shown_since_break = True
        return ready

    def _give_up(self, frame_ids: list[int]) -> list[Incoming]:
        frames = [self._take(each) for each in sorted(frame_ids, key=self._places.__getitem__)]
        for frame in frames:
            if not self._shown_since_break:
                frame.awaits_keyframe = True
            elif frame.error is None:
                frame.fail(DecodeError(DecodeReason.CORRUPT, "the video packet gave no picture"))
        return frames

    def _release(self, count: int) -> list[Incoming]:
        return [self._take(frame_id) for frame_id in self._first_shown(count)]

    def _first_shown(self, count: int) -> list[int]:
        return [place[-1] for place in sorted(self._places.values())[:count]] if count > 0 else []

    def _take(self, frame_id: int) -> Incoming:
        del self._places[frame_id]
        return self.held.pop(frame_id)

    def _stop_decoding(self) -> None:
        self._decoder.reset()
        self._decoding = self._shown_since_break = False
