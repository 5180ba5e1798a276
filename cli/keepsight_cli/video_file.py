"""Writes H.264 video that ordinary players open."""

import os
from fractions import Fraction
from pathlib import Path

import av
import cv2
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace

from keepsight_cli.errors import CommandError
from keepsight_cli.overlay import Picture

_FORMAT_OF_SUFFIX = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska"}


class VideoFile:
    """Writes beside `path`, and takes its place only on `close(keep=True)`."""

    def __init__(self, path: Path, rate: float) -> None:
        if path.suffix.lower() not in _FORMAT_OF_SUFFIX:
            raise CommandError(f"cannot write {path}: name it {', '.join(_FORMAT_OF_SUFFIX)}")
        self._format = _FORMAT_OF_SUFFIX[path.suffix.lower()]
        self._path = path.resolve()
        self._draft = self._path.with_name(f".keepsight-{os.getpid()}.part")
        self._rate = Fraction(rate).limit_denominator(1001)
        self._container: OutputContainer | None = None
        self._count = 0

    def write(self, picture: Picture) -> None:
        """Append a BGR picture of the same size as the first."""
        height, width = picture.shape[:2]
        if height % 2 or width % 2:
            # Players want 4:2:0 colour, which needs even sides.
            padded = cv2.copyMakeBorder(picture, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
            picture = padded.view(picture.dtype)
        frame = av.VideoFrame.from_numpy_buffer(picture, format="bgr24").reformat(
            format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
        )
        container = self._container or self._open(frame)
        frame.pts = self._count
        self._count += 1
        container.mux(container.streams.video[0].encode(frame))

    def close(self, keep: bool) -> None:
        container, self._container = self._container, None
        if container is None:
            return
        try:
            with container:
                container.mux(container.streams.video[0].encode(None))
            if keep:
                self._draft.replace(self._path)
        finally:
            self._draft.unlink(missing_ok=True)

    def _open(self, first: av.VideoFrame) -> OutputContainer:
        options = {} if self._format == "matroska" else {"movflags": "+faststart"}
        self._container = av.open(str(self._draft), "w", self._format, container_options=options)
        stream = self._container.add_stream(
            "libx264", self._rate, options={"preset": "superfast", "crf": "22"}
        )
        stream.width, stream.height, stream.pix_fmt = first.width, first.height, "yuv420p"
        stream.thread_type = "AUTO"
        stream.codec_context.colorspace = Colorspace.ITU709
        stream.codec_context.color_range = ColorRange.MPEG
        return self._container
