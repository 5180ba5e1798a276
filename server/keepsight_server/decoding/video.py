"""H.264 and H.265 access units, decoded by FFmpeg and left in YUV."""

import copy
import hashlib
import re
from dataclasses import dataclass
from typing import Any

import av
import numpy as np
from av.bitstream import BitStreamFilterContext
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from keepsight_trackers import Frame

from .errors import DecodeError, DecodeReason
from .limits import MAX_PIXELS, check_not_empty, check_size

_FFMPEG_NAMES = {"h264": "h264", "h265": "hevc"}
_START_CODE = re.compile(rb"\x00{2,}\x01")
_PLANAR_8_BIT = {f"yuv{j}{layout}p" for j in ("", "j") for layout in ("420", "422", "444")}
_DROP_H265_SEI = "filter_units=remove_types=39|40"
_MAX_REMEMBERED_DEPTHS = 1024

_reorder_depths: dict[bytes, int] = {}


@dataclass(frozen=True, slots=True)
class PacketInfo:
    """What a packet's headers say. The size is 0x0 until the stream's first parameter sets."""

    keyframe: bool
    width: int
    height: int


class VideoDecoder:
    """One camera's stream of Annex B access units.

    It holds no picture memory before the first `decode`, nor after `flush` or `reset`. Parameter
    sets outlive both, so a camera may send them only once.
    """

    def __init__(self, codec: str) -> None:
        if codec not in _FFMPEG_NAMES:
            raise DecodeError(
                DecodeReason.UNSUPPORTED, f"unknown codec {codec!r}; use h264 or h265"
            )
        self._codec = _FFMPEG_NAMES[codec]
        self._parser = self._new_context()
        self._parameter_sets = b""
        self._context: av.VideoCodecContext | None = None
        self._filter: BitStreamFilterContext | None = None
        self._reformatter = VideoReformatter()

    @property
    def reorder_depth(self) -> int:
        """How many pictures the stream being decoded holds back. It is 0 without B-frames."""
        return self._context.reorder_depth if self._context else 0

    def reorder_depth_of(self, keyframe: bytes) -> int:
        """The reorder depth of the stream that a keyframe starts, without disturbing the decoder.

        Only decoding tells, so the answer is shared by all streams with these parameter sets.
        """
        self.probe(keyframe)
        key = hashlib.sha256(self._codec.encode() + self._parameter_sets).digest()
        depth = _reorder_depths.get(key)
        if depth is None:
            scratch = copy.copy(self)
            scratch.reset()
            scratch._pictures(_padded_packet(keyframe, 0))
            if len(_reorder_depths) >= _MAX_REMEMBERED_DEPTHS:
                _reorder_depths.clear()
            depth = _reorder_depths[key] = scratch.reorder_depth
        return depth

    def probe(self, data: bytes) -> PacketInfo:
        """Checks a packet and reads its headers, without decoding or disturbing the decoder."""
        check_not_empty(data)
        if not _START_CODE.match(data):
            raise DecodeError(
                DecodeReason.CORRUPT,
                "the packet does not begin with an Annex B start code; "
                "packets from an MP4 file need the mp4toannexb filter",
            )
        units = self._parser.parse(data)
        self._parser.width = self._parser.height = 0  # FFmpeg fills in only a size that is unset
        units += self._parser.parse(None)
        keyframe = any(unit.is_keyframe for unit in units)
        info = PacketInfo(keyframe, self._parser.width, self._parser.height)
        if info.width:
            check_size(info.width, info.height)
        elif keyframe:
            raise DecodeError(
                DecodeReason.CORRUPT,
                "the keyframe has no readable parameter sets (SPS and PPS); "
                "send them with it, and check the session's codec",
            )
        if keyframe or not info.width:
            self._remember_parameter_sets(data)
        return info

    def decode(self, data: bytes, tag: int) -> list[tuple[int, Frame]]:
        """Feeds one access unit and returns the pictures now due, in display order, with tags.

        After a DecodeError the decoder is reset: packets not yet returned are lost, and the next
        one should be a keyframe.
        """
        try:
            self.probe(data)
            return self._pictures(_padded_packet(data, tag))
        except DecodeError:
            self.reset()
            raise

    def flush(self) -> list[tuple[int, Frame]]:
        """Returns the pictures still held back, unless they are damaged, and resets."""
        try:
            return self._pictures(None) if self._context else []
        except DecodeError:
            return []
        finally:
            self.reset()

    def reset(self) -> None:
        """Drops every picture. The next packet should be a keyframe."""
        self._context = self._filter = None

    def _new_context(self) -> av.VideoCodecContext:
        context = av.CodecContext.create(self._codec, "r")
        assert isinstance(context, av.VideoCodecContext)
        return context

    def _open(self) -> av.VideoCodecContext:
        context = self._new_context()
        context.thread_count = 1  # frame threads would delay every picture
        context.extradata = self._parameter_sets or None
        context.options = {"max_pixels": str(MAX_PIXELS)}
        if self._codec == "hevc":
            # Unlike the H.264 decoder, this one does not mark a damaged picture, so it has to stop
            # at the first error. Cameras' malformed SEI messages would stop it too.
            context.options["err_detect"] = "explode"
            self._filter = BitStreamFilterContext(_DROP_H265_SEI, self._codec)
        return context

    def _remember_parameter_sets(self, data: bytes) -> None:
        extractor = BitStreamFilterContext("extract_extradata", self._codec)
        try:
            packets = extractor.filter(_padded_packet(data, 0))
        except av.FFmpegError as error:
            raise _damaged() from error
        for packet in packets:
            if packet.has_sidedata("new_extradata"):
                self._parameter_sets = bytes(packet.get_sidedata("new_extradata"))

    def _pictures(self, packet: "av.Packet[Any] | None") -> list[tuple[int, Frame]]:
        context = self._context = self._context or self._open()
        try:
            packets = self._filter.filter(packet) if self._filter and packet else [packet]
            pictures = [picture for each in packets for picture in context.decode(each)]
        except av.FFmpegError as error:
            raise _damaged() from error
        if any(picture.is_corrupt for picture in pictures):
            raise _damaged()
        return [(each.pts, self._frame(each)) for each in pictures if each.pts is not None]

    def _frame(self, picture: av.VideoFrame) -> Frame:
        full_range = picture.color_range == ColorRange.JPEG
        bt709 = picture.colorspace == Colorspace.ITU709
        if picture.format.name not in _PLANAR_8_BIT:
            picture = self._reformatter.reformat(
                picture, format="yuv420p", dst_color_range=picture.color_range, threads=1
            )
        luma, *chroma = map(_view, picture.planes)
        return Frame.from_yuv(luma, tuple(chroma), full_range=full_range, bt709=bt709)


def _damaged() -> DecodeError:
    return DecodeError(
        DecodeReason.CORRUPT,
        "the video packet is damaged, cut short or of another codec than the session's",
    )


def _padded_packet(data: bytes, tag: int) -> "av.Packet[Any]":
    # FFmpeg reads a little past a packet's end, and `Packet(data)` would leave no room for that.
    packet: av.Packet[Any] = av.Packet(len(data))
    packet.update(data)
    packet.pts = tag
    return packet


def _view(plane: VideoPlane) -> NDArray[np.uint8]:
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, plane.line_size)
    return rows[:, : plane.width]
