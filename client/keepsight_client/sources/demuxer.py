"""One open file or camera connection, as frames that the service accepts."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import av
from av.bitstream import BitStreamFilterContext

from keepsight_client.errors import SourceError
from keepsight_client.frames import Codec, Frame
from keepsight_client.sources.base import DEFAULT_RATE

_PACKET_CODECS: dict[str, Codec] = {"h264": "h264", "hevc": "h265"}
# These hold no presentation times, without which reordered pictures cannot be told apart.
_UNTIMED_FORMATS = {"avi", "h264", "hevc"}
_PROGRESSIVE_FIELD_ORDERS = {0, 1}
# TCP loses no packets, and not measuring the frame rate opens a camera sooner.
_NETWORK_OPTIONS = {"rtsp_transport": "tcp", "fpsprobesize": "0"}


class Demuxer:
    """Passes H.264, H.265 and JPEG through as they are, and decodes any other codec."""

    def __init__(self, location: str, name: str, rate: float | None, timeout: float) -> None:
        remote = "://" in location
        self._container = av.open(
            location,
            container_options=_NETWORK_OPTIONS if remote else {},
            timeout=timeout if remote else None,
            metadata_errors="replace",
        )
        stream = self._container.streams.best("video")
        # FFmpeg offers to draw a text file as a terminal would, and calls that a video.
        if not isinstance(stream, av.VideoStream) or self._container.format.name == "tty":
            self.close()
            raise SourceError(f"{name} holds no video")
        self._stream = stream
        self._packets: Iterator[av.Packet[Any]] = (
            packet for packet in self._container.demux(stream) if packet.size
        )
        self.live = remote and not self._container.duration
        self.is_jpeg = stream.codec_context.name == "mjpeg"
        self._untimed = self._container.format.name in _UNTIMED_FORMATS
        stated_rate = float(stream.average_rate or stream.guessed_rate or DEFAULT_RATE)
        self.rate = (rate or stated_rate) if self._untimed else stated_rate
        self.frame_count = stream.frames or None
        first = None if self.live else self._peek_at_keyframe()
        self.rotation = self._read_rotation(first) if first else 0
        self.codec = self._packet_codec(trimmed=bool(first and first.is_discard))

    def frames(self) -> Iterator[Frame]:
        """Yield frames in decoding order, timed in seconds from the first."""
        if self.codec:
            return self._video_packets()
        return self._jpegs() if self.is_jpeg else self._decoded()

    def close(self) -> None:
        self._container.close()

    def _packet_codec(self, trimmed: bool) -> Codec | None:
        context = self._stream.codec_context
        # When an edit list hides the start of reordered video, the first packet that counts is
        # not the first picture, so a box for "the next frame" would land on the wrong one.
        if context.has_b_frames and (self._untimed or trimmed):
            return None
        # An interlaced picture may come as two packets, and each packet is owed a reply.
        if context.field_order not in _PROGRESSIVE_FIELD_ORDERS:
            return None
        return _PACKET_CODECS.get(context.name)

    def _peek_at_keyframe(self) -> "av.Packet[Any] | None":
        first = next((packet for packet in self._packets if packet.is_keyframe), None)
        if first is not None:
            self._packets = itertools.chain([first], self._packets)
        return first

    def _read_rotation(self, first: "av.Packet[Any]") -> int:
        if self.is_jpeg and "mov" not in self._container.format.name:
            return 0  # It could only be EXIF rotation, which the server applies.
        # PyAV shows the rotation tag only on decoded pictures.
        decoder = self._stream.codec_context
        # A copy, since the decoder drops the picture of a packet that an edit list hides.
        copy: av.Packet[Any] = av.Packet(first.size)
        copy.update(bytes(first))
        pictures = decoder.decode(copy) + decoder.decode(None)
        decoder.flush_buffers()
        return round(-pictures[0].rotation / 90) % 4 * 90 if pictures else 0

    def _video_packets(self) -> Iterator[Frame]:
        # Parameter sets go before every keyframe, so that the server can start from any of them.
        filters = f"{self._stream.codec_context.name}_mp4toannexb,dump_extra=freq=keyframe"
        to_annex_b = BitStreamFilterContext(filters, self._stream)
        clock = self._clock()
        first_time = None
        for stored in itertools.dropwhile(lambda packet: not packet.is_keyframe, self._packets):
            for packet in to_annex_b.filter(stored):
                time = clock.seconds(packet.pts)
                if first_time is None:
                    first_time = time
                elif time > first_time:
                    first_time = -math.inf
                # Just before the first keyframe lie pictures that refer to what we never saw.
                leading = time < first_time
                yield Frame(
                    bytes(packet),
                    time=time,
                    keyframe=packet.is_keyframe,
                    gap=packet.is_corrupt,
                    decode_only=packet.is_discard or leading,
                )

    def _jpegs(self) -> Iterator[Frame]:
        clock = self._clock()
        for packet in self._packets:
            yield Frame(bytes(packet), time=clock.seconds(packet.pts))

    def _decoded(self) -> Iterator[Frame]:
        clock = self._clock()
        for packet in itertools.chain(self._packets, [None]):
            for picture in self._stream.codec_context.decode(packet):
                pixels = picture.to_ndarray(format="bgr24")
                yield Frame(pixels, time=clock.seconds(picture.pts))

    def _clock(self) -> "_StreamClock":
        tick = None if self._untimed else self._stream.time_base
        start = 0 if self.live else self._stream.start_time or 0
        return _StreamClock(float(tick) if tick else None, start, 1 / self.rate)


class _StreamClock:
    """Turns presentation stamps into seconds, and counts frames where a stamp is missing."""

    def __init__(self, tick: float | None, start: int, period: float) -> None:
        self._tick = tick
        self._start = start
        self._period = period
        self._last = -period

    def seconds(self, stamp: int | None) -> float:
        if stamp is None or self._tick is None:
            self._last += self._period
        else:
            self._last = (stamp - self._start) * self._tick
        return self._last
