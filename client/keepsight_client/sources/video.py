"""A video file or a camera, redialled when it drops."""

import dataclasses
import logging
import math
import threading
import time
from collections.abc import Iterator

import av

from keepsight_client.common.backoff import backoff_delays
from keepsight_client.errors import SourceError
from keepsight_client.frames import Frame
from keepsight_client.sources.base import Source
from keepsight_client.sources.demuxer import Demuxer
from keepsight_client.sources.locations import LocalFile, Location

_log = logging.getLogger("keepsight_client.sources")

# MJPEG frames are timed as they arrive; those that arrive in a burst are spread this far apart.
_MIN_SPACING_SECONDS = 0.005
# A timestamp this far behind the previous frame, or ahead of now, means the camera's clock was set.
_CLOCK_JUMP_SECONDS = 30.0
_FIRST_BACKOFF_SECONDS = 0.2
_MAX_BACKOFF_SECONDS = 5.0


class VideoSource(Source):
    """A file's frames are timed from its start, and a camera's in Unix time."""

    def __init__(
        self, location: Location, rate: float | None, reconnect_timeout: float | None
    ) -> None:
        self.name = location.name
        self._location = location
        self._given_rate = rate
        self._reconnect_timeout = math.inf if reconnect_timeout is None else reconnect_timeout
        self._closed = threading.Event()
        self._latest_time = 0.0
        first = self._open()
        self._unread = [first]
        self.files = location.files(first.format_name) if isinstance(location, LocalFile) else []
        self.codec, self.rotation, self.live = first.codec, first.rotation, first.live
        self.rate, self.frame_count = first.rate, first.frame_count
        self.pixel_aspect = first.pixel_aspect

    def __iter__(self) -> Iterator[Frame]:
        if not self._unread:
            raise SourceError(f"{self.name} was read or closed already; open it again")
        demuxer = self._unread.pop()
        return self._follow_camera(demuxer) if self.live else self._read(demuxer)

    def close(self) -> None:
        # A demuxer that is being read is closed by its reader, which may be another thread.
        self._closed.set()
        while self._unread:
            self._unread.pop().close()

    def _open(self) -> Demuxer:
        remote = not isinstance(self._location, LocalFile)
        try:
            return Demuxer(self._location.open(), self.name, self._given_rate, remote)
        except av.FFmpegError as error:
            cause = _describe(error) + self._location.advice(error)
        # Raised out here because FFmpeg's error, which would be chained, holds the whole URL.
        raise SourceError(f"cannot open {self.name}: {cause}")

    def _read(self, demuxer: Demuxer) -> Iterator[Frame]:
        cause = "none of its pictures can be decoded"
        try:
            frame = None
            for frame in demuxer.frames():
                if self._closed.is_set():
                    break
                yield frame
            if frame is not None:
                return
        except av.FFmpegError as error:
            cause = _describe(error)
        finally:
            demuxer.close()
        raise SourceError(f"cannot read {self.name}: {cause}")

    def _follow_camera(self, first: Demuxer) -> Iterator[Frame]:
        demuxer: Demuxer | None = first
        while demuxer is not None:
            cause = f"{self.name} ended its stream"
            try:
                yield from self._in_unix_time(demuxer, after_gap=demuxer is not first)
            except SourceError as error:
                cause = str(error)
            if self._closed.is_set():
                return
            _log.warning("%s; reconnecting", cause)
            demuxer = self._redial()

    def _in_unix_time(self, demuxer: Demuxer, after_gap: bool) -> Iterator[Frame]:
        origin = None
        for frame in self._read(demuxer):
            stream_time = frame.time or 0.0
            arrival = max(time.time(), self._latest_time + _MIN_SPACING_SECONDS)
            low, high = self._latest_time - _CLOCK_JUMP_SECONDS, arrival + _CLOCK_JUMP_SECONDS
            jumped = origin is not None and not low < origin + stream_time < high
            if origin is None or jumped or demuxer.is_jpeg:
                origin = arrival - stream_time
            self._latest_time = max(self._latest_time, origin + stream_time)
            yield dataclasses.replace(frame, time=origin + stream_time, gap=frame.gap or after_gap)
            after_gap = False

    def _redial(self) -> Demuxer | None:
        deadline = time.monotonic() + self._reconnect_timeout
        for delay in backoff_delays(_FIRST_BACKOFF_SECONDS, _MAX_BACKOFF_SECONDS):
            if self._closed.wait(delay):
                break
            try:
                demuxer = self._open()
            except SourceError as error:
                if time.monotonic() < deadline:
                    continue
                raise SourceError(
                    f"the camera did not come back in {self._reconnect_timeout:g} s ({error})"
                ) from error
            if demuxer.codec != self.codec:
                demuxer.close()
                raise SourceError(f"{self.name} changed its codec; open it again in a new session")
            _log.info("%s is back", self.name)
            return demuxer
        return None


def _describe(error: av.FFmpegError) -> str:
    if isinstance(error, av.error.HTTPUnauthorizedError):
        return "the user name or password was refused"
    if isinstance(error, av.error.ExitError):
        return "no answer in time"
    if isinstance(error, av.error.InvalidDataError | av.error.EOFError):
        return "it is damaged, or is not a video"
    return str(error.strerror)
