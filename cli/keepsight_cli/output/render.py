"""Makes the annotated video, from the frames that were sent and their replies."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

import keepsight_trackers as trackers
from keepsight_cli.output.overlay import Overlay
from keepsight_cli.output.video_file import VideoFile
from keepsight_client import Frame, Outcome, Reply
from keepsight_client.sources import Source
from keepsight_server.media.decoding import DecodeError, ImageDecoder, VideoDecoder

_NO_PICTURE = (Outcome.FAILED, Outcome.AWAITING_KEYFRAME)


class Renderer:
    """Decodes as the server does, so that boxes land on the very picture that was tracked."""

    def __init__(self, path: Path, source: Source) -> None:
        self._quarter_turns = source.rotation // 90
        pixel_aspect = 1 / source.pixel_aspect if self._quarter_turns % 2 else source.pixel_aspect
        self._file = VideoFile(path, source.rate, pixel_aspect)
        self._overlay = Overlay()
        self._images = ImageDecoder()
        self._video = VideoDecoder(source.codec) if source.codec else None
        self._sent: deque[tuple[int, Frame]] = deque()
        self._pictures: deque[tuple[int, trackers.Frame]] = deque()
        self._replies: dict[int, Reply] = {}
        self._size: tuple[int, int] | None = None

    def buffer(self, frames: Iterable[Frame], first_id: int) -> Iterator[Frame]:
        """Pass frames on to a session, keeping each until its reply comes."""
        for frame_id, frame in enumerate(frames, first_id):
            self._sent.append((frame_id, frame))
            yield frame

    def write(self, reply: Reply) -> None:
        if reply.outcome not in _NO_PICTURE:
            self._replies[reply.frame_id] = reply
        while self._replies and (self._pictures or self._sent):
            if self._pictures:
                self._draw_or_drop(*self._pictures.popleft())
            else:
                self._decode(*self._sent.popleft())

    def keep(self) -> None:
        """Let the video replace an existing file even if it shows no target."""
        self._file.keep()

    def close(self) -> None:
        """Finish the video. One that shows no target does not replace an existing file."""
        try:
            if self._video is not None and self._replies:
                for frame_id, picture in self._video.flush():
                    self._draw_or_drop(frame_id, picture)
        finally:
            self._file.close()

    def _decode(self, frame_id: int, frame: Frame) -> None:
        # The server has reported a bad frame already, and the video goes on without it.
        with suppress(DecodeError):
            if not isinstance(frame.data, bytes):
                self._pictures.append((frame_id, trackers.Frame.from_array(np.asarray(frame.data))))
            elif self._video is None:
                self._pictures.append((frame_id, self._images.decode(frame.data)))
            else:
                self._pictures.extend(self._video.decode(frame.data, frame_id, frame.gap))

    def _draw_or_drop(self, frame_id: int, stored: trackers.Frame) -> None:
        reply = self._replies.pop(frame_id, None)
        if reply is None:
            return
        upright = stored.turned(self._quarter_turns)
        self._size = width, height = self._size or (upright.width, upright.height)
        picture = upright.patch(trackers.Box(0, 0, upright.width, upright.height), self._size)
        scale = width / upright.width, height / upright.height
        self._overlay.draw(picture, reply.targets.values(), scale)
        if reply.targets:
            self._file.keep()
        self._file.write(picture, reply.time)
