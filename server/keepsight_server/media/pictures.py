"""Makes a JPEG of a recent frame for people to look at, on a thread of its own."""

from dataclasses import replace
from typing import NamedTuple, Protocol, cast

import cv2
import simplejpeg

from keepsight_trackers import Frame
from keepsight_trackers.parts.arrays import Pixels

from ..errors import frame_not_available
from .decoding import DecodeError, VideoDecoder, jpeg
from .frames import EncodedFrame, ReadyFrame, Size, turned_size
from .history import FrameHistory
from .packets import Packet, PacketDecoder, preroll
from .source import FrameSource, ReserveMemory
from .stills import StillSource
from .video import VideoSource
from .video_replay import VideoReplay

_QUALITY = 85
_REDUCTIONS = (8, 4, 2, 1)
_MAX_UNCHANGED_BYTES = 1 << 20  # a larger JPEG is worth encoding anew, to spare the network
_UPRIGHT = 1
_FIRST_SIDEWAYS_ORIENTATION = 5
_UNLIMITED_BYTES = 1 << 62


class Stamp(Protocol):
    @property
    def frame_id(self) -> int: ...
    @property
    def time_us(self) -> int | None: ...
    @property
    def size(self) -> Size: ...


class Picture(NamedTuple):
    """The message of the same name in the .proto file describes each field."""

    jpeg: bytes
    frame_id: int
    time_us: int | None
    size: Size
    frame_size: Size


class _Packets(NamedTuple):
    packets: list[Packet]
    decoder: VideoDecoder


class FrameExcerpt(NamedTuple):
    """All that one frame's picture needs. The session changes none of it, and does not wait."""

    stamp: Stamp
    quarter_turns: int
    content: EncodedFrame | Frame | _Packets


def excerpt_of(
    source: FrameSource, stamp: Stamp, quarter_turns: int, decoded: Frame | None
) -> FrameExcerpt:
    """`decoded` is a video frame's picture, if it is at hand. Raises a Refusal."""
    frame_id, history = stamp.frame_id, source.history
    content: EncodedFrame | Frame | _Packets | None = decoded or history.kept_picture(frame_id)
    if content is None and history.holds(frame_id):
        if isinstance(source, VideoSource):
            content = _Packets(preroll(history, frame_id), source.fork_decoder())
        else:
            content = history.keyframe_of(frame_id)
    if content is None:
        raise frame_not_available(
            f"frame {frame_id} is no longer kept: the session was resumed since, or memory is short"
        )
    return FrameExcerpt(stamp, quarter_turns, content)


class PictureEncoder:
    """Video that the session does not decode is decoded here, on from the picture before."""

    def __init__(self, reserve_memory: ReserveMemory) -> None:
        self._reserve_memory = reserve_memory
        self._packets: FrameHistory[Packet] = FrameHistory(_UNLIMITED_BYTES)
        self._replay: VideoReplay | None = None

    @property
    def memory_bytes(self) -> int:
        return self._replay.memory_bytes + self._packets.size_bytes if self._replay else 0

    def encode(self, excerpt: FrameExcerpt, max_sizes: list[Size]) -> list[Picture]:
        """One picture for each size, from one decoding. Raises a Refusal."""
        stamp = excerpt.stamp
        sizes = [_fitted(stamp.size, each) for each in max_sizes]
        files: dict[Size, bytes] = {}
        try:
            if unchanged := _as_upright_jpeg(excerpt):
                files[stamp.size] = unchanged
            if missing := {*sizes} - files.keys():
                picture = self._decode(excerpt, max(missing))
                files |= {size: _encode(picture, size) for size in missing}
        except DecodeError as error:
            raise frame_not_available(f"frame {stamp.frame_id} is damaged: {error}") from None
        return [
            Picture(files[size], stamp.frame_id, stamp.time_us, size, stamp.size) for size in sizes
        ]

    def release(self) -> None:
        """Drops the video decoder, if there is one."""
        self._replay = None
        self._packets.trim(0)

    def _decode(self, excerpt: FrameExcerpt, size: Size) -> Frame:
        stamp, quarter_turns, content = excerpt
        if isinstance(content, _Packets):
            return self._decode_packets(content, stamp.frame_id, quarter_turns)
        self.release()
        if isinstance(content, Frame):
            return content.turned(quarter_turns)
        reduction = next(each for each in _REDUCTIONS if size[0] * each <= stamp.size[0])
        return StillSource(0, quarter_turns).picture(ReadyFrame(content), reduction)

    def _decode_packets(self, video: _Packets, frame_id: int, quarter_turns: int) -> Frame:
        newest, first_id = self._packets.newest, video.packets[0].frame_id
        if self._replay is None or newest is None or newest.frame_id < first_id:
            decoder = PacketDecoder(video.decoder, self._reserve_memory)
            self._replay = VideoReplay(self._packets, decoder, quarter_turns, lambda *_: None)
            self._packets.trim(0)
            newest = None
        for packet in video.packets:
            if newest is None or packet.frame_id > newest.frame_id:
                self._packets.append(packet)
        self._packets.forget_before(first_id)
        picture = self._replay.read_now(frame_id, reduction=1)
        self._packets.limit_pictures(0)
        if picture is None:
            raise frame_not_available(f"frame {frame_id} is damaged, and gives no picture")
        return picture


def _fitted(size: Size, max_size: Size) -> Size:
    scale = min(1.0, *((limit or side) / side for side, limit in zip(size, max_size, strict=True)))
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def _as_upright_jpeg(excerpt: FrameExcerpt) -> bytes | None:
    """The sender's own file, if it can be shown as it is."""
    frame = excerpt.content
    if excerpt.quarter_turns or not isinstance(frame, EncodedFrame) or frame.raw_layout:
        return None
    data = frame.data
    is_whole_jpeg = data.startswith(jpeg.START) and data.endswith(jpeg.END)
    if not is_whole_jpeg or len(data) > _MAX_UNCHANGED_BYTES:
        return None
    return data if jpeg.read_header(data).orientation == _UPRIGHT else None


def _encode(picture: Frame, size: Size) -> bytes:
    # `patch` samples single pixels, which would alias, so the planes are averaged down first.
    stored = turned_size(size, picture.orientation >= _FIRST_SIDEWAYS_ORIENTATION)
    planes = tuple(
        cast(Pixels, cv2.resize(plane, stored, interpolation=cv2.INTER_AREA))
        if plane.shape[1] > stored[0]
        else plane
        for plane in picture.planes
    )
    pixels = replace(picture, planes=planes).patch(picture.bounds, size)
    file: bytes = simplejpeg.encode_jpeg(pixels, _QUALITY, "BGR", "420", fastdct=True)
    return file
