"""One open file or camera connection, as frames that the service accepts."""

import itertools
import logging
import math
import re
from collections.abc import Iterator
from enum import Enum, auto
from fractions import Fraction
from typing import Any

import av

from keepsight_client.errors import SourceError
from keepsight_client.frames import Codec, Frame
from keepsight_client.sources.annex_b import AnnexBConverter
from keepsight_client.sources.base import DEFAULT_RATE
from keepsight_client.sources.first_picture import Orientation, find_first_picture
from keepsight_client.sources.timing import (
    ProgramStreamClock,
    StreamClock,
    join_segments,
    mend_stray_timestamps,
    timed_by_dts,
)

_log = logging.getLogger("keepsight_client.sources")

_PACKET_CODECS: dict[str, Codec] = {"h264": "h264", "hevc": "h265"}
_NO_TIMESTAMPS = 0x80  # AVFMT_NOTIMESTAMPS, a flag of a format
_PROGRESSIVE_FIELD_ORDERS = {0, 1}
# In other formats a JPEG stands alone, and any rotation is in its EXIF, which the server applies.
_JPEG_CONTAINERS = ("mov", "matroska", "avi")
# A packet of interlaced MJPEG holds two JPEGs, each with half of the rows.
_SECOND_FIELD = re.compile(rb"\xff\xd9[\x00\xff]*\xff\xd8")


class _Timestamps(Enum):
    """What a format says of when each picture is shown."""

    PRESENTATION = auto()
    SOME = auto()
    """MPEG-PS gives a presentation time to only some of its pictures."""
    DECODING = auto()
    """AVI and ASF say only when each packet is decoded."""
    NONE = auto()
    """A bare stream has no container."""


class Demuxer:
    """Passes H.264, H.265 and JPEG through as they are where it can, and else decodes them."""

    def __init__(
        self, container: av.container.InputContainer, name: str, rate: float | None, remote: bool
    ) -> None:
        self._container, self._name = container, name
        self.format_name = container.format.name
        stream = container.streams.best("video")
        # FFmpeg offers to draw a text file as a terminal would, and calls that a video.
        if not isinstance(stream, av.VideoStream) or self.format_name == "tty":
            self.close()
            raise SourceError(f"{name} holds no video")
        self._stream = stream
        self._packets: Iterator[av.Packet[Any]] = (
            packet for packet in container.demux(stream) if packet.size
        )
        self.live = remote and not container.duration
        self.is_jpeg = stream.codec_context.name == "mjpeg"
        self._passes_jpegs = self.is_jpeg
        self.frame_count = _frame_count(stream)
        aspect = stream.sample_aspect_ratio or 1
        self.pixel_aspect = Fraction(aspect.numerator, aspect.denominator)

        self._timestamps = _timestamps_of(container.format)
        # A bare stream has no container to state its rate, so FFmpeg makes one up.
        bare = self._timestamps is _Timestamps.NONE
        own_rate = stream.codec_context.framerate if bare else None
        stated_rate = float(own_rate or stream.average_rate or stream.guessed_rate or DEFAULT_RATE)
        self.rate = rate if rate and (bare or self.format_name == "avi") else stated_rate
        self._speed = self.rate / stated_rate

        self.codec = self._packet_codec()
        self._orientation = Orientation()
        if not self.live:
            self._inspect_start()
        self.rotation = self._orientation.degrees_clockwise

    def frames(self) -> Iterator[Frame]:
        """Yield frames in decoding order, timed in seconds from the first."""
        packets, clock = self._timed_packets(), self._new_clock()
        if self.codec:
            return self._video_packets(packets, clock)
        if self._passes_jpegs:
            return (Frame(bytes(packet), time=clock.seconds(packet.pts)) for packet in packets)
        return self._decoded(packets, clock)

    def close(self) -> None:
        self._container.close()

    def _timed_packets(self) -> Iterator[av.Packet[Any]]:
        time_base = self._stream.time_base
        if self._timestamps is _Timestamps.DECODING:
            return timed_by_dts(self._packets)
        if self.live or self._timestamps is _Timestamps.NONE or not time_base:
            return self._packets
        return join_segments(mend_stray_timestamps(self._packets), time_base, self.rate)

    def _new_clock(self) -> StreamClock:
        time_base, period = self._stream.time_base, 1 / self.rate
        if self._timestamps is _Timestamps.NONE or not time_base:
            return StreamClock(None, None, period)
        if self._timestamps is _Timestamps.DECODING:
            return StreamClock(time_base / self._speed, None, period)
        start = 0 if self.live else self._stream.start_time or 0
        counted = self._timestamps is _Timestamps.SOME and not self.codec
        return (ProgramStreamClock if counted else StreamClock)(float(time_base), start, period)

    def _packet_codec(self) -> Codec | None:
        context = self._stream.codec_context
        # Reordered pictures cannot be told apart unless each has its time.
        if context.has_b_frames and self._timestamps is not _Timestamps.PRESENTATION:
            return None
        # An interlaced picture may come as two packets, and each packet is owed a reply.
        if context.field_order not in _PROGRESSIVE_FIELD_ORDERS:
            return None
        return _PACKET_CODECS.get(context.name)

    def _inspect_start(self) -> None:
        """Reads a file's orientation, and gives up passing packets through if that would mislead.

        The first packet that counts has to be the first picture that a player shows, or a box for
        "the next frame" would land on the wrong one.
        """
        if self.is_jpeg and not self.format_name.startswith(_JPEG_CONTAINERS):
            return
        context = self._stream.codec_context
        packets, position, self._orientation = find_first_picture(context, self._packets)
        if self.is_jpeg:
            interlaced = any(_SECOND_FIELD.search(bytes(packet)) for packet in packets)
            self._passes_jpegs = self._orientation == Orientation() and not interlaced
        if self.codec and position is not None:
            first = packets[position]
            trimmed = first.is_discard and context.has_b_frames
            needs_decoding = trimmed or self._orientation.mirrored
            if needs_decoding or not self._is_first_keyframe(packets, position):
                self.codec = None
            else:
                packets = packets[position:]
        self._packets = itertools.chain(packets, self._packets)

    def _is_first_keyframe(self, packets: list[av.Packet[Any]], position: int) -> bool:
        """Whether that picture is a keyframe, and not the end of an intra refresh."""
        is_keyframe = AnnexBConverter(self._stream).is_keyframe
        return is_keyframe(packets[position]) and not any(map(is_keyframe, packets[:position]))

    def _video_packets(
        self, packets: Iterator[av.Packet[Any]], clock: StreamClock
    ) -> Iterator[Frame]:
        first_time = None
        for unit in AnnexBConverter(self._stream).access_units(packets, self.live):
            time = clock.seconds(unit.pts)
            if first_time is None:
                first_time = time
            elif time > first_time:
                first_time = -math.inf
            # Leading pictures are shown before the first keyframe, and need earlier packets.
            leading = time < first_time
            yield Frame(
                unit.data,
                time=time,
                keyframe=unit.keyframe,
                gap=unit.gap,
                decode_only=unit.hidden or leading,
            )

    def _decoded(self, packets: Iterator[av.Packet[Any]], clock: StreamClock) -> Iterator[Frame]:
        damaged = False
        time: float | None = None
        for packet in itertools.chain(packets, [None]):
            try:
                pictures = self._stream.codec_context.decode(packet)
            except av.FFmpegError:
                if time is not None and not damaged:
                    _log.warning("%s is damaged after %.2f s; frames are missing", self._name, time)
                damaged = True
                continue
            damaged |= packet is not None and packet.is_corrupt
            for picture in pictures:
                damaged = picture.is_corrupt or (damaged and not picture.key_frame)
                stored = picture.to_ndarray(format="bgr24")
                pixels = stored[:, ::-1] if self._orientation.mirrored else stored
                # A picture's DTS is that of the packet that let it out, so these are in order.
                by_dts = self._timestamps is _Timestamps.DECODING
                time = clock.seconds(picture.dts if by_dts else picture.pts)
                yield Frame(pixels, time=time, damaged=damaged)


def _timestamps_of(container_format: av.ContainerFormat) -> _Timestamps:
    if container_format.flags & _NO_TIMESTAMPS:
        return _Timestamps.NONE
    if container_format.name in ("avi", "asf"):
        return _Timestamps.DECODING
    return _Timestamps.SOME if container_format.name == "mpeg" else _Timestamps.PRESENTATION


def _frame_count(stream: av.VideoStream) -> int | None:
    """None if it is unknown. The header of a fragmented MP4 counts only the first fragment."""
    if stream.duration and stream.time_base and stream.average_rate:
        by_duration = stream.duration * stream.time_base * stream.average_rate
        if stream.frames < by_duration - 1:
            return None
    return stream.frames or None
