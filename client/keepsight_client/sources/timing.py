"""Turns a stream's time stamps into seconds."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import av

_MAX_REORDERED = 16  # the furthest that a picture may be stored from its place in display order
_STAMP_TOLERANCE_FRAMES = 3.5


class StreamClock:
    """Times frames from the start of the stream, and counts them where a stamp is missing."""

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


class ProgramStreamClock(StreamClock):
    """For the decoded pictures of MPEG-PS, where a stamp may belong to a neighbouring picture.

    Frames are counted, and stamps are heeded only where they are far from the count.
    """

    def seconds(self, stamp: int | None) -> float:
        counted = self._last + self._period
        error = (super().seconds(stamp) - counted) / self._period
        if error < -_STAMP_TOLERANCE_FRAMES:
            self._last = counted - self._period / 2  # slows down, and never runs backward
        elif error <= _STAMP_TOLERANCE_FRAMES:
            self._last = counted
        return self._last


def join_segments(packets: Iterator["av.Packet[Any]"], period: int) -> Iterator["av.Packet[Any]"]:
    """Where a file's stamps start again at a keyframe, shifts them to follow on.

    `period` is the time between frames, in the stamps' units.
    """
    shift = earlier_shift = 0
    recent: deque[int] = deque(maxlen=_MAX_REORDERED)
    for packet in packets:
        if (stamp := packet.pts) is not None:
            if recent and abs(stamp + earlier_shift - recent[-1]) < abs(stamp + shift - recent[-1]):
                shift = earlier_shift  # that keyframe's stamp was simply wrong
            earlier_shift = shift
            if packet.is_keyframe and recent and stamp + shift <= min(recent):
                shift = max(recent) + period - stamp
            packet.pts = stamp + shift
            recent.append(stamp + shift)
        yield packet
