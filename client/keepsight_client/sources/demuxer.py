"""One open file or camera connection, as frames that the service accepts."""

import itertools
import logging
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av

from keepsight_client.errors import SourceError
from keepsight_client.frames import Codec, Frame
from keepsight_client.sources.annex_b import AnnexBConverter
from keepsight_client.sources.base import DEFAULT_RATE
from keepsight_client.sources.first_picture import Orientation, find_first_picture
from keepsight_client.sources.timing import ProgramStreamClock, StreamClock, join_segments

_log = logging.getLogger("keepsight_client.sources")

_PACKET_CODECS: dict[str, Codec] = {"h264": "h264", "hevc": "h265"}
_NO_TIMESTAMPS = 0x80  # AVFMT_NOTIMESTAMPS, a flag of a format
_PROGRESSIVE_FIELD_ORDERS = {0, 1}


class Demuxer:
    """Passes H.264, H.265 and JPEG through as they are where it can, and else decodes them."""

    def __init__(
        self, container: av.container.InputContainer, name: str, rate: float | None, remote: bool
    ) -> None:
        self._container, self._name = container, name
        stream = container.streams.best("video")
        # FFmpeg offers to draw a text file as a terminal would, and calls that a video.
        if not isinstance(stream, av.VideoStream) or container.format.name == "tty":
            self.close()
            raise SourceError(f"{name} holds no video")
        self._stream = stream
        self._packets: Iterator[av.Packet[Any]] = (
            packet for packet in container.demux(stream) if packet.size
        )
        self.live = remote and not container.duration
        self.is_jpeg = stream.codec_context.name == "mjpeg"
        self.frame_count = stream.frames or None
        self.pixel_aspect = stream.sample_aspect_ratio or Fraction(1)

        # A bare stream has no container to state its rate, so FFmpeg makes one up.
        bare = bool(container.format.flags & _NO_TIMESTAMPS)
        own_rate = stream.codec_context.framerate if bare else None
        stated_rate = float(own_rate or stream.average_rate or stream.guessed_rate or DEFAULT_RATE)
        self._untimed = bare or container.format.name == "avi"
        self._partly_timed = container.format.name == "mpeg"  # MPEG-PS
        self.rate = (rate or stated_rate) if self._untimed else stated_rate

        self.codec = self._packet_codec()
        self._orientation = Orientation()
        if not self.live:
            self._inspect_start()
        self.rotation = self._orientation.degrees_clockwise

    def frames(self) -> Iterator[Frame]:
        """Yield frames in decoding order, timed in seconds from the first."""
        time_base = None if self._untimed else self._stream.time_base
        start = 0 if self.live else self._stream.start_time or 0
        counted = self._partly_timed and not self.codec
        clock = (ProgramStreamClock if counted else StreamClock)(
            float(time_base) if time_base else None, start, 1 / self.rate
        )
        packets = self._packets
        if time_base and not self.live:
            packets = join_segments(packets, period=round(1 / self.rate / time_base))
        if self.codec:
            return self._video_packets(packets, clock)
        if self.is_jpeg and not self._orientation.mirrored:
            return (Frame(bytes(packet), time=clock.seconds(packet.pts)) for packet in packets)
        return self._decoded(packets, clock)

    def close(self) -> None:
        self._container.close()

    def _packet_codec(self) -> Codec | None:
        context = self._stream.codec_context
        # Reordered pictures cannot be told apart unless each has its time.
        if context.has_b_frames and (self._untimed or self._partly_timed):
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
        if self.is_jpeg and "mov" not in self._container.format.name:
            return  # Any rotation is in the EXIF, which the server applies.
        context = self._stream.codec_context
        packets, position, self._orientation = find_first_picture(context, self._packets)
        if self.codec and position is not None:
            first = packets[position]
            trimmed = first.is_discard and context.has_b_frames
            needs_decoding = trimmed or self._orientation.mirrored
            if needs_decoding or not self._is_first_keyframe(packets, position):
                self.codec = None
            else:
                packets = packets[position:]
        self._packets = itertools.chain(packets, self._packets)

    def _is_first_keyframe(self, packets: list["av.Packet[Any]"], position: int) -> bool:
        """Whether that picture is a keyframe, and not the end of an intra refresh."""
        is_keyframe = AnnexBConverter(self._stream).is_keyframe
        return is_keyframe(packets[position]) and not any(map(is_keyframe, packets[:position]))

    def _video_packets(
        self, packets: Iterator["av.Packet[Any]"], clock: StreamClock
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

    def _decoded(self, packets: Iterator["av.Packet[Any]"], clock: StreamClock) -> Iterator[Frame]:
        damaged, time = False, 0.0
        for packet in itertools.chain(packets, [None]):
            try:
                pictures = self._stream.codec_context.decode(packet)
            except av.FFmpegError:
                if time and not damaged:
                    _log.warning("%s is damaged after %.2f s; frames are missing", self._name, time)
                damaged = True
                continue
            damaged |= packet is not None and packet.is_corrupt
            for picture in pictures:
                damaged = picture.is_corrupt or (damaged and not picture.key_frame)
                stored = picture.to_ndarray(format="bgr24")
                pixels = stored[:, ::-1] if self._orientation.mirrored else stored
                time = clock.seconds(picture.pts)
                yield Frame(pixels, time=time, damaged=damaged)
