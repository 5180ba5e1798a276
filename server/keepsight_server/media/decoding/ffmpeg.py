"""FFmpeg's H.264 and H.265 decoders, kept going through damage. Pictures stay in YUV."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import av
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from keepsight_trackers import Frame

from . import h264, h265
from .bitstream import MAX_REFERENCES, START_CODE
from .damage import Damage, is_mostly_missing
from .limits import MAX_PIXELS
from .packets import AccessUnit

_PLANAR_8_BIT = {f"yuv{j}{layout}p" for j in ("", "j") for layout in ("420", "422", "444")}
_REMEMBERED_TAGS = 4 * MAX_REFERENCES  # more than a decoder can hold back
_H265_PICTURE_UNITS = h265.SLICES | h265.END_MARKS


class DecodingContext(ABC):
    """An FFmpeg decoder, from the packet that it starts on until it is dropped."""

    def __init__(self, codec: str, options: dict[str, str], recovery_count: int | None) -> None:
        context = av.CodecContext.create(codec, "r")
        assert isinstance(context, av.VideoCodecContext)
        context.thread_count = 1  # frame threads would delay every picture
        context.options = {"max_pixels": str(MAX_PIXELS), **options}
        self._ffmpeg = context
        self._reformatter = VideoReformatter()
        self._tags = [0] * _REMEMBERED_TAGS
        self._position = 0  # of the next picture, in decoding order
        self._damage = Damage()
        # With intra refresh, the picture fills in over many packets, and is withheld meanwhile.
        self._filling = recovery_count != 0
        self._refreshed_at: int | None = None
        if self._filling:
            self._damage.found_at(-1)

    @property
    def reorder_depth(self) -> int:
        return self._ffmpeg.reorder_depth

    def mark_gap(self) -> None:
        self._damage.found_at(self._position)

    def decode(self, access_unit: AccessUnit, tag: int) -> list[tuple[int, Frame]]:
        if not access_unit.has_picture:
            self._load(access_unit.parameter_sets)
            return []
        position = self._position
        self._tags[position % _REMEMBERED_TAGS] = tag
        if access_unit.recovery_count is not None:
            self._damage.keyframe_at(position, access_unit.recovery_count)
        elif access_unit.parameter_sets and position and self._refreshed_at is None:
            # Encoders that mark no recovery points repeat their parameter sets with each refresh.
            self._refreshed_at = position
        try:
            pictures = self._ffmpeg.decode(self._packet(self._prepare(access_unit)))
        except av.FFmpegError:
            self._damage.found_at(position)
            pictures = self._salvage()
        self._position += 1
        return self._tagged(pictures)

    def flush(self) -> list[tuple[int, Frame]]:
        try:
            return self._tagged(self._ffmpeg.decode(None))
        except av.FFmpegError:
            return []

    @abstractmethod
    def _prepare(self, access_unit: AccessUnit) -> list[bytes]:
        """The units to send to FFmpeg for a picture."""

    def _salvage(self) -> list[av.VideoFrame]:
        """The pictures that an error kept FFmpeg from returning."""
        return []

    def _shows_new_damage(self, picture: av.VideoFrame) -> bool:
        return picture.is_corrupt

    def _load(self, parameter_sets: list[bytes]) -> None:
        for unit in parameter_sets:
            # A malformed set may be unused, and the H.264 decoder complains of any lone set.
            with suppress(av.FFmpegError):
                self._ffmpeg.decode(self._packet([unit]))

    def _packet(self, units: list[bytes]) -> av.Packet[Any]:
        packet = padded_packet(START_CODE.join([b"\0", *units]))
        packet.pts = self._position
        return packet

    def _tagged(self, pictures: list[av.VideoFrame]) -> list[tuple[int, Frame]]:
        tagged = []
        for picture in pictures:
            position = picture.pts
            if position is None:
                continue
            if self._shows_new_damage(picture) and not self._filling:
                self._damage.found_at(position)
            frame = self._frame(picture)
            if position in self._damage:
                if self._filling and not self._seems_whole(position, frame):
                    continue
                frame = frame.as_damaged()
            self._filling = False
            tagged.append((self._tags[position % _REMEMBERED_TAGS], frame))
        return tagged

    def _seems_whole(self, position: int, frame: Frame) -> bool:
        refreshed = self._refreshed_at is not None and position >= self._refreshed_at
        return refreshed and not is_mostly_missing(frame.planes[0])

    def _frame(self, picture: av.VideoFrame) -> Frame:
        full_range = picture.color_range == ColorRange.JPEG
        bt709 = picture.colorspace == Colorspace.ITU709
        if picture.format.name not in _PLANAR_8_BIT:
            picture = self._reformatter.reformat(
                picture, format="yuv420p", dst_color_range=picture.color_range, threads=1
            )
        luma, *chroma = map(_view, picture.planes)
        return Frame.from_yuv(luma, tuple(chroma), full_range=full_range, bt709=bt709)


class H264Context(DecodingContext):
    """This decoder conceals damage, and flags the picture that had it."""

    def __init__(self, parameter_sets: list[bytes], recovery_count: int | None) -> None:
        super().__init__("h264", {}, recovery_count)
        self._load(parameter_sets)

    def _prepare(self, access_unit: AccessUnit) -> list[bytes]:
        if self._position == 0:
            # FFmpeg shows nothing until it has seen an IDR picture or a recovery point.
            return [h264.RECOVERY_POINT_NOW, *access_unit.units]
        return access_unit.units


class H265Context(DecodingContext):
    """This decoder reports damage only by stopping at the first error in a packet.

    Cameras' malformed SEI messages and unused parameter sets would stop it too, so the first are
    left out and the second are sent on their own.
    """

    _DELIMITER = b"\x46\x01\x50"

    def __init__(self, parameter_sets: list[bytes], recovery_count: int | None) -> None:
        options = {"err_detect": "explode", "flags": "+output_corrupt"}
        super().__init__("hevc", options, recovery_count)
        self._lacked_a_reference = False
        self._load(parameter_sets)

    def _prepare(self, access_unit: AccessUnit) -> list[bytes]:
        self._load(access_unit.parameter_sets)
        return [unit for unit in access_unit.units if h265.unit_type(unit) in _H265_PICTURE_UNITS]

    def _salvage(self) -> list[av.VideoFrame]:
        with suppress(av.FFmpegError):
            return self._ffmpeg.decode(self._packet([self._DELIMITER]))
        return []

    def _shows_new_damage(self, picture: av.VideoFrame) -> bool:
        # The flag for a missing reference is handed down for ever, even past an intra refresh.
        before, self._lacked_a_reference = self._lacked_a_reference, picture.is_corrupt
        return picture.is_corrupt and not before


def padded_packet(data: bytes) -> av.Packet[Any]:
    # FFmpeg reads a little past a packet's end, and `Packet(data)` would leave no room for that.
    packet: av.Packet[Any] = av.Packet(len(data))
    packet.update(data)
    return packet


def _view(plane: VideoPlane) -> NDArray[np.uint8]:
    rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, plane.line_size)
    return rows[:, : plane.width]
