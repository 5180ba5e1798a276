"""Mends a stream's presentation timestamps (PTS), and turns them into seconds."""

import itertools
import statistics
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import av

# A picture is stored at most 16 places from its place in display order. So of this many packets
# before it, one is shown before it, and of this many after it, one is shown after it.
_NEIGHBOURS = 17
# In MPEG-PS, a timestamp within this many frames of the count does not override it.
_PTS_TOLERANCE_FRAMES = 3.5
# FFmpeg takes an MPEG clock that goes back to have wrapped round, and adds twice this to it.
_LONGEST_PAUSE_SECONDS = 2**32 / 90_000


class StreamClock:
    """Times frames from the start of the stream, and counts them where a PTS is missing."""

    def __init__(self, time_base: float | None, start: int | None, period: float) -> None:
        """With no `start`, the first PTS is the start."""
        self._time_base = time_base
        self._start = start
        self._period = period
        self._last = -period

    def seconds(self, pts: int | None) -> float:
        if pts is None or self._time_base is None:
            self._last += self._period
            return self._last
        if self._start is None:
            self._start = pts - round((self._last + self._period) / self._time_base)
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


def timed_by_dts(packets: Iterator[av.Packet[Any]]) -> Iterator[av.Packet[Any]]:
    """For a container that stores only decoding timestamps (DTS)."""
    for packet in packets:
        packet.pts = packet.dts
        yield packet


def mend_stray_timestamps(packets: Iterator[av.Packet[Any]]) -> Iterator[av.Packet[Any]]:
    """Moves a single wrong PTS, such as 0, into the gap that it leaves among its neighbours."""
    behind: deque[int] = deque(maxlen=_NEIGHBOURS)
    unsent: deque[av.Packet[Any]] = deque()

    def take_oldest() -> av.Packet[Any]:
        packet = unsent.popleft()
        if packet.pts is not None:
            ahead = [each.pts for each in unsent if each.pts is not None]
            if _is_stray(packet.pts, behind, ahead):
                packet.pts = _vacant_timestamp(behind, ahead)
            behind.append(packet.pts)
        return packet

    try:
        for newest in packets:
            unsent.append(newest)
            if len(unsent) > _NEIGHBOURS:
                yield take_oldest()
    except av.FFmpegError:
        yield from unsent  # these were read before the error
        raise
    while unsent:
        yield take_oldest()


def _is_stray(pts: int, behind: Sequence[int], ahead: Sequence[int]) -> bool:
    if not (behind and ahead):
        return False
    # A stream may open with pictures that are shown before its first.
    too_early = pts <= min(behind) and max(behind) > behind[0]
    too_late = pts > max(ahead) and len(ahead) == _NEIGHBOURS
    # If those that follow have gone back as well, the clock has started again.
    return (too_early or too_late) and min(ahead) > statistics.median_high(behind)


def _vacant_timestamp(behind: Sequence[int], ahead: Sequence[int]) -> int:
    """The middle of the widest gap. Further out, reordering leaves gaps of its own."""
    first, last = statistics.median_low(behind), statistics.median_high(ahead)
    nearby = sorted(each for each in (*behind, *ahead) if first <= each <= last)
    before, after = max(itertools.pairwise(nearby), key=lambda gap: gap[1] - gap[0])
    return (before + after) // 2


def join_segments(
    packets: Iterator[av.Packet[Any]], time_base: av.AVRational, rate: float
) -> Iterator[av.Packet[Any]]:
    """Where a file's timestamps go back at a keyframe, shifts them to follow on."""
    period, longest_pause = round(1 / rate / time_base), _LONGEST_PAUSE_SECONDS / time_base
    shift = 0
    recent: deque[int] = deque(maxlen=_NEIGHBOURS)
    for packet in packets:
        if packet.pts is not None:
            pts = packet.pts + shift
            if packet.is_keyframe and recent:
                # A keyframe is shown after all that precedes it. One of those may have a wrong PTS.
                went_back = pts <= min(recent) or sum(each > pts for each in recent) > 1
                if went_back or pts - max(recent) > longest_pause:
                    shift = max(recent) + period - packet.pts
            packet.pts += shift
            recent.append(packet.pts)
        yield packet
