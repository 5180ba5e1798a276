"""Video packets: put into display order, and decoded only while there is something to track."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from time import perf_counter

from keepsight_trackers import Frame

from ..decoding import DecodeError, DecodeReason, VideoDecoder
from .frames import Incoming, Size, turned_size
from .history import History
from .source import Source
from .timeline import Moment

_MOST_HELD = 17  # the codecs reorder 16 pictures at most
_QUICK_BYTES = 1 << 20
_START_CODES = (b"\0\0\1", b"\0\0\0\1")

Pictures = Iterable[tuple[int, Frame]]


class Video(Source):
    """While decoding, the decoder decides the order. While not, presentation times do."""

    def __init__(self, history: History, quarter_turns: int, codec: str) -> None:
        super().__init__(history, quarter_turns)
        self.held: dict[int, Incoming] = {}
        self._decoder = VideoDecoder(codec)
        self._decoding = False  # the decoder has had every packet since a keyframe
        self._broken = True  # nothing can be decoded before the next keyframe
        self._shown_since_break = False
        self._sender_marks_keyframes = False
        self._depth = 0
        self._size: Size = (0, 0)
        # Presentation times are compared only within a stretch, since the clock may jump between.
        self._stretch = 0
        self._places: dict[int, tuple[int, int, int]] = {}

    def push(self, frame: Incoming, wanted: bool) -> list[Incoming]:
        ready = []
        if frame.gap:
            ready = self.flush(wanted)
            self._broken = True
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
        self._stop_decoding()
        return ready + self._give_up(list(self.held))

    def measure(self, frame: Incoming) -> Size:
        return frame.size

    def picture(self, frame: Incoming, reduction: int) -> Frame:
        picture, frame.picture = frame.picture, None
        assert picture is not None
        return picture.turned(self._quarter_turns)

    def replay(
        self, moments: Sequence[Moment], reduction: Callable[[], int]
    ) -> Iterator[tuple[Moment, Frame]]:
        wanted = {moment.frame_id: moment for moment in moments}
        packets = self._lead_in(min(wanted))
        if not packets:
            return
        self._stop_decoding()
        for frame_id, picture in self._play(packets):
            if frame_id in wanted:
                yield wanted[frame_id], picture.turned(self._quarter_turns)
        self._decoding = not (self._depth or self._broken)

    def is_quick(self, frame: Incoming) -> bool:
        return not (self._broken or frame.gap) and len(frame.data) < _QUICK_BYTES

    def _admit(self, frame: Incoming) -> bool:
        """Checks a packet, and keeps it unless it has to wait for a keyframe."""
        if frame.error:
            self._broken = True
            return False
        if frame.payload in ("image", "raw"):
            raise DecodeError(DecodeReason.UNSUPPORTED, "a video session takes only video packets")
        size = self._probe(frame)
        if not frame.keyframe and (self._broken or not (self._decoding or self.history.runs)):
            frame.awaits_keyframe = True
            return False
        if frame.keyframe and (self._broken or size != self._size):
            self._depth = self._decoder.reorder_depth_of(frame.data)
        if self._broken:
            self._stop_decoding()
            frame.gap = True  # a replay must restart its decoder here too
            self._broken = self._shown_since_break = False
        self._size = size
        frame.size = turned_size(size, self._quarter_turns)
        self._stretch += frame.keyframe or frame.clock_jump
        self.history.append(frame)
        return True

    def _probe(self, frame: Incoming) -> Size:
        """Settles whether a packet is a keyframe, and returns the size of its picture."""
        ordinary = self._sender_marks_keyframes and not (frame.keyframe or self._broken)
        if ordinary and frame.data.startswith(_START_CODES):
            return self._size  # reading headers is a third of what an idle camera costs us
        info = self._decoder.probe(frame.data)
        if info.keyframe:
            self._sender_marks_keyframes = frame.keyframe
        frame.keyframe = info.keyframe or (frame.keyframe and info.width > 0)
        return (info.width, info.height) if info.width else self._size

    def _catch_up(self, newest: Incoming | None = None) -> list[Incoming]:
        """Starts the decoder afresh, and returns the packets that bring it to the present."""
        self._stop_decoding()
        oldest = min(self.held, default=newest.frame_id if newest else 0)
        return self._lead_in(oldest) or ([newest] if newest and newest.keyframe else [])

    def _lead_in(self, frame_id: int) -> list[Incoming]:
        """The packets needed to decode that frame and all that came after it."""
        packets = self.history.leading_to(frame_id)
        if packets and self._depth and not packets[0].gap:
            keyframe, *rest = packets
            # In an open GOP, pictures shown before a keyframe follow it and need the run before.
            if keyframe.frame_id in self.held or any(
                each.frame_id >= frame_id and each.presentation_us < keyframe.presentation_us
                for each in rest
            ):
                return self.history.leading_to(keyframe.frame_id - 1) or packets
        return packets

    def _decode(self, packets: list[Incoming]) -> list[Incoming]:
        started = perf_counter()
        ready: list[Incoming] = []
        self._decoding = bool(packets)
        for packet in packets:
            if not (self._decoding or packet.keyframe):
                continue
            try:
                ready += self._match(self._feed(packet))
                self._decoding = True
            except DecodeError as error:
                self._decoding = False
                if packet.frame_id in self.held:
                    packet.fail(error)
        if packets:
            packets[-1].decode_seconds = perf_counter() - started
        if not self._decoding:
            self._broken, self._shown_since_break = True, False
            return ready + self._give_up(list(self.held))
        self._depth = self._decoder.reorder_depth
        overdue = len(self.held) - (_MOST_HELD if self._depth else 0)
        return ready + self._give_up(self._first_shown(overdue))

    def _feed(self, packet: Incoming) -> Pictures:
        before = self._decoder.flush() if packet.gap else []
        return before + self._decoder.decode(packet.data, packet.frame_id)

    def _play(self, packets: list[Incoming]) -> Pictures:
        failed = False
        for packet in packets:
            if packet.keyframe or not failed:
                try:
                    yield from self._feed(packet)
                    failed = False
                except DecodeError:
                    failed = True
        self._broken |= failed
        if self._depth:
            yield from self._decoder.flush()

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
        self._decoding = False
