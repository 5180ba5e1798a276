"""Writes H.264 video that ordinary players open, even if this process is killed."""

import os
from fractions import Fraction
from pathlib import Path

import av
import cv2
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace

from keepsight_cli.errors import CommandError
from keepsight_cli.output.overlay import Picture

_FORMAT_OF_SUFFIX = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}
# Each frame reaches the disk in playable form. Closing an MP4 turns it into an ordinary one.
_MP4_OPTIONS = {"movflags": "+hybrid_fragmented+frag_every_frame", "flush_packets": "1"}
_MATROSKA_OPTIONS = {"cluster_time_limit": "1", "flush_packets": "1"}
_ENCODER_OPTIONS = {"preset": "superfast", "tune": "zerolatency", "crf": "22"}
_FRAMES_UNTIL_PLAYABLE = 2  # a frame is written when the next one tells its duration
_TICK = Fraction(1, 90_000)
_LARGEST_RATE_DENOMINATOR = 1001  # as in 30000/1001
_LONGEST_FRAME_SECONDS = 6 * 3600  # about what an MP4 can hold


class VideoFile:
    """Writes a hidden draft beside `path`, which takes its place only after `keep`."""

    def __init__(self, path: Path, rate: float, pixel_aspect: Fraction) -> None:
        if path.suffix.lower() not in _FORMAT_OF_SUFFIX:
            raise CommandError(f"cannot write {path}: name it {', '.join(_FORMAT_OF_SUFFIX)}")
        self._format = _FORMAT_OF_SUFFIX[path.suffix.lower()]
        self._path = path.resolve()
        self._draft = self._path.with_name(f".keepsight-{os.getpid()}.part")
        self._rate = Fraction(rate).limit_denominator(_LARGEST_RATE_DENOMINATOR)
        self._pixel_aspect = pixel_aspect
        self._container: OutputContainer | None = None
        self._wanted = self._published = False
        self._frame_count = 0
        self._source_time: float | None = None
        self._seconds = 0.0
        self._stamp = -1

    def write(self, picture: Picture, time: float | None) -> None:
        """Append a BGR picture of the same size as the first. `time` is on the source's clock."""
        frame = _to_yuv(picture)
        frame.pts, frame.time_base = self._next_stamp(time), _TICK
        self._encode(self._container or self._open(frame), frame)
        self._frame_count += 1
        if self._frame_count >= _FRAMES_UNTIL_PLAYABLE:
            self._publish()

    def keep(self) -> None:
        """Let this video replace any file at the path."""
        self._wanted = True

    def close(self) -> None:
        container, self._container = self._container, None
        if container is None:
            return
        try:
            with container:
                self._encode(container, None)
            self._publish()
        finally:
            self._draft.unlink(missing_ok=True)

    def _next_stamp(self, time: float | None) -> int:
        """Keeps the source's steps in time, except where its clock was set."""
        before, self._source_time = self._source_time, time
        if self._frame_count:
            step = 0.0 if time is None or before is None else time - before
            self._seconds += step if 0 < step < _LONGEST_FRAME_SECONDS else 1 / self._rate
        self._stamp = max(round(self._seconds / _TICK), self._stamp + 1)
        return self._stamp

    def _encode(self, container: OutputContainer, frame: av.VideoFrame | None) -> None:
        for packet in container.streams.video[0].encode(frame):
            packet.duration = round(1 / self._rate / packet.time_base)
            container.mux(packet)

    def _publish(self) -> None:
        if self._wanted and not self._published:
            self._draft.replace(self._path)
            self._published = True

    def _open(self, first: av.VideoFrame) -> OutputContainer:
        options = _MATROSKA_OPTIONS if self._format == "matroska" else _MP4_OPTIONS
        self._container = av.open(str(self._draft), "w", self._format, container_options=options)
        stream = self._container.add_stream("libx264", self._rate, options=_ENCODER_OPTIONS)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = first.width, first.height, "yuv420p"
        stream.time_base = encoder.time_base = _TICK
        encoder.sample_aspect_ratio = self._pixel_aspect
        encoder.colorspace, encoder.color_range = Colorspace.ITU709, ColorRange.MPEG
        return self._container


def _to_yuv(picture: Picture) -> av.VideoFrame:
    height, width = picture.shape[:2]
    if height % 2 or width % 2:
        # Players want 4:2:0 colour, which needs even sides.
        padded = cv2.copyMakeBorder(picture, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        picture = padded.view(picture.dtype)
    return av.VideoFrame.from_numpy_buffer(picture, format="bgr24").reformat(
        format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
    )
