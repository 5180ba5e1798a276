"""Still images and raw frames. Only the header is read until a tracker needs the pixels."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import Frame

from ..decoding import DecodeError, DecodeReason, ImageDecoder, check_raw, decode_raw
from ..metrics import label_values
from .frames import Incoming, Size, turned_size
from .source import Source
from .timeline import Moment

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
        return picture.turned(self._quarter_turns)

    def replay(
        self, moments: Sequence[Moment], reduction: Callable[[], int]
    ) -> Iterator[tuple[Moment, Frame]]:
        frames = {frame.frame_id: frame for frame in self.history.leading_to(moments[0].frame_id)}
        for moment in moments:
            with suppress(KeyError, DecodeError):
                yield moment, self.picture(frames[moment.frame_id], reduction())

    def is_quick(self, frame: Incoming) -> bool:
        return frame.layout is not None or len(frame.data) < _QUICK_BYTES


def _named(layout: tuple[int, int, int]) -> tuple[str, int, int]:
    return _PIXEL_FORMATS.get(layout[0], "unspecified"), layout[1], layout[2]
