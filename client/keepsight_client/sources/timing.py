"""Turns a stream's presentation timestamps (PTS) into seconds."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import av

# The furthest that a picture may be stored from its place in display order.
_MAX_REORDERED_FRAMES = 16
# In MPEG-PS, a timestamp within this many frames of the count does not override it.
_PTS_TOLERANCE_FRAMES = 3.5


class StreamClock:
    """Times frames from the start of the stream, and counts them where a PTS is missing."""

    def __init__(self, time_base: float | None, start: int, period: float) -> None:
        self._time_base = time_base
        self._start = start
        self._period = period
        self._last = -period

    def seconds(self, pts: int | None) -> float:
        if pts is None or self._time_base is None:
            self._last += self._period
        else:
            self._last = (pts - self._start) * self._time_base
        return self._last


class ProgramStreamClock(StreamClock):
    """For the decoded pictures of MPEG-PS, where a PTS may belong to a neighbouring picture.

    Frames are counted, and timestamps are used only where they are far from the count.
    """

    def seconds(self, pts: int | None) -> float:
        counted = self._last + self._period
        error = (super().seconds(pts) - counted) / self._period
        if error < -_PTS_TOLERANCE_FRAMES:
            self._last = counted - self._period / 2  # Slow down, and never run backward.
        elif error <= _PTS_TOLERANCE_FRAMES:
            self._last = counted
        return self._last


def join_segments(packets: Iterator["av.Packet[Any]"], period: int) -> Iterator["av.Packet[Any]"]:
    """Where a file's timestamps start again at a keyframe, shifts them to follow on.

    `period` is the time between frames, in the stream's time base.
    """
    shift = earlier_shift = 0
    recent: deque[int] = deque(maxlen=_MAX_REORDERED_FRAMES)
    for packet in packets:
        if (pts := packet.pts) is not None:
            if recent and abs(pts + earlier_shift - recent[-1]) < abs(pts + shift - recent[-1]):
                shift = earlier_shift  # Only that one keyframe had a wrong PTS.
            earlier_shift = shift
            if packet.is_keyframe and recent and pts + shift <= min(recent):
                shift = max(recent) + period - pts
            packet.pts = pts + shift
            recent.append(pts + shift)
        yield packet
