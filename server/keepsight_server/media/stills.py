"""Still images and raw frames. Only the header is read until a tracker needs the pixels."""

from contextlib import suppress

from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import Frame

from ..telemetry.metrics import label_values
from .decoding import DecodeError, DecodeReason, ImageDecoder, check_raw, decode_raw
from .frames import Incoming, Size, turned_size
from .source import Reading, Replay, Source

_PIXEL_FORMATS = label_values(pb.PixelFormat.DESCRIPTOR)
_QUICK_BYTES = 1 << 19
_images = ImageDecoder()


class Stills(Source):
    def push(self, frame: Incoming, wanted: bool) -> list[Incoming]:
        if frame.error:
            return [frame]
        if frame.payload == "packet":
            problem = "video packets need a session opened with their codec"
            frame.fail(DecodeError(DecodeReason.UNSUPPORTED, problem))
        else:
            self.history.append(frame)
        return [frame]

    def measure(self, frame: Incoming) -> Size:
        if frame.layout:
            check_raw(frame.pixels, *_named(frame.layout))
        size = frame.layout[1:] if frame.layout else _images.measure(frame.data)
        return turned_size(size, self._quarter_turns)

    def picture(self, frame: Incoming, reduction: int) -> Frame:
        if frame.layout:
            picture = decode_raw(frame.pixels, *_named(frame.layout))
        else:
            picture = _images.decode(frame.data, reduction)
        if frame.damaged:
            picture = picture.as_damaged()
        return picture.turned(self._quarter_turns)

    def replay(self) -> Replay:
        return _StillsReplay(self)

    def is_quick(self, frame: Incoming) -> bool:
        return frame.layout is not None or len(frame.data) < _QUICK_BYTES


class _StillsReplay(Replay):
    def __init__(self, stills: Stills) -> None:
        self._stills = stills

    def read(self, frame_id: int, reduction: int) -> Reading:
        yield from ()  # a still image needs no other frame
        frame = self._stills.history.keyframe_of(frame_id)
        if frame is not None and frame.frame_id == frame_id:
            with suppress(DecodeError):
                return self._stills.picture(frame, reduction)
        return None


def _named(layout: tuple[int, int, int]) -> tuple[str, int, int]:
    return _PIXEL_FORMATS.get(layout[0], "unspecified"), layout[1], layout[2]
