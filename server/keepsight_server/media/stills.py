"""Still images and raw frames. Only the header is read until a tracker needs the pixels."""

from collections.abc import Iterable
from contextlib import suppress

from keepsight_trackers import Frame

from ..errors import Failure, Reason
from .decoding import DecodeError, ImageDecoder, check_raw, decode_raw
from .frames import EncodedFrame, Payload, ReadyFrame, Size, turned_size
from .history import FrameHistory
from .source import FrameSource, PausingRead, Replay

_QUICK_BYTES = 1 << 19  # the header of a file up to this size is found in next to no time
_SAVED_BYTES = 4 << 20
_NOT_A_STILL = Failure(
    Reason.UNSUPPORTED_FORMAT, "video packets need a session opened with their codec"
)
_images = ImageDecoder()


class StillSource(FrameSource):
    def __init__(self, history_bytes: int, quarter_turns: int) -> None:
        self.history: FrameHistory[EncodedFrame] = FrameHistory(history_bytes)
        self._quarter_turns = quarter_turns

    def push(self, frame: EncodedFrame, needs_pictures: bool) -> list[ReadyFrame]:
        error = frame.rejection or (_NOT_A_STILL if frame.payload is Payload.PACKET else None)
        if not error:
            self.history.append(frame._replace(batch=None) if frame.batch else frame)
        return [ReadyFrame(frame, error)]

    def measure(self, ready: ReadyFrame) -> Size:
        frame = ready.frame
        if layout := frame.raw_layout:
            check_raw(frame.data, *layout)
        size = (layout.width, layout.height) if layout else _images.measure(frame.data)
        return turned_size(size, self._quarter_turns)

    def picture(self, ready: ReadyFrame, reduction: int) -> Frame:
        frame = ready.frame
        if frame.raw_layout:
            picture = decode_raw(frame.data, *frame.raw_layout)
        else:
            picture = _images.decode(frame.data, reduction)
        if frame.damaged:
            picture = picture.as_damaged()
        return picture.turned(self._quarter_turns)

    def replay(self) -> Replay:
        return _StillReplay(self)

    def is_quick(self, frame: EncodedFrame) -> bool:
        return frame.raw_layout is not None or len(frame.data) < _QUICK_BYTES

    def save(self) -> list[EncodedFrame]:
        return self.history.newest_keyframes(_SAVED_BYTES)

    def restore(self, frames: Iterable[EncodedFrame]) -> None:
        for frame in frames:
            self.history.append(frame)


class _StillReplay(Replay):
    def __init__(self, source: StillSource) -> None:
        self._source = source

    def read(self, frame_id: int, reduction: int) -> PausingRead:
        yield from ()  # a still image needs no other frame, so there is no pause
        frame = self._source.history.keyframe_of(frame_id)
        if frame is not None and frame.frame_id == frame_id:
            with suppress(DecodeError):
                return self._source.picture(ReadyFrame(frame), reduction)
        return None
