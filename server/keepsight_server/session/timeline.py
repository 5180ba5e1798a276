"""The session's clock, and where its recent frames lie on it."""

from collections import deque
from itertools import islice, pairwise, takewhile
from statistics import median_low
from time import perf_counter
from typing import NamedTuple

from keepsight_trackers import Clock

from ..errors import Refusal, frame_not_available
from ..media.frames import EncodedFrame, Size
from ..media.packets import MAX_HELD

MAX_PAUSE_US = 10_000_000  # capture times further apart are taken to be on different clocks
_MIN_STAMPS = 16  # a slow camera's boxes are late by frames, not by seconds
_MAX_STAMPS = 4096
_INTERVAL_STAMPS = 6
_TOLERANCE_SECONDS = 0.5  # how far a capture time may lie from the frame that it is taken to mean


class FrameStamp(NamedTuple):
    """A good frame's place on the session's clock."""

    frame_id: int
    seconds: float
    """Its time on the session's clock, which never jumps or runs backwards."""
    time_us: int | None
    """Its capture time, on the client's clock."""
    size: Size
    skipped: bool


class SavedTimeline(NamedTuple):
    seconds: float
    interval_seconds: float
    stamps: tuple[FrameStamp, ...] = ()
    last_time_us: int | None = None
    """The capture time that the next frame's is measured from."""

    def clock_only(self) -> SavedTimeline:
        """For any resume but an exact one, after which the recent frames are out of reach."""
        return SavedTimeline(self.seconds, self.interval_seconds)


class Timeline:
    """The clock, and the recent good frames in display order."""

    def __init__(self, span_seconds: float) -> None:
        self.span_seconds = span_seconds
        self._stamps: deque[FrameStamp] = deque(maxlen=_MAX_STAMPS)
        self._clock = Clock()
        self._before_crash: FrameStamp | None = None
        """The last frame that was answered before a crash lost the stamps."""
        self._holds: deque[tuple[float, float]] = deque(maxlen=_MAX_STAMPS)
        """For each picture handed out: until when its frame stays, and the frame's own time."""

    @property
    def now(self) -> float:
        return self._clock.now

    @property
    def interval_seconds(self) -> float:
        """The usual time between two frames."""
        return self._clock.interval

    @property
    def half_interval_us(self) -> float:
        """The clock's interval is its last step, which one pause or wrong stamp would lengthen."""
        times = [each.time_us or 0 for each in islice(reversed(self._stamps), _INTERVAL_STAMPS)]
        steps = [later - earlier for later, earlier in pairwise(times) if later > earlier]
        return (median_low(steps) if len(steps) > 1 else self._clock.interval * 1e6) / 2

    @property
    def tolerance_us(self) -> float:
        """How far a capture time may lie from the frame that it means."""
        return max(self._clock.interval, _TOLERANCE_SECONDS) * 1e6

    @property
    def oldest(self) -> FrameStamp | None:
        return self._stamps[0] if self._stamps else None

    @property
    def newest(self) -> FrameStamp | None:
        return self._stamps[-1] if self._stamps else None

    @property
    def picture_size(self) -> Size | None:
        """The size of the last good frame, if there has been one."""
        return self._stamps[-1].size if self._stamps else None

    def note_clock_jump(self) -> None:
        self._clock.restart()

    def advance(self, frame: EncodedFrame, size: Size, skipped: bool = False) -> FrameStamp:
        self._clock.advance(None if frame.time_us is None else frame.time_us / 1e6)
        now, stamps = self._clock.now, self._stamps
        stamp = FrameStamp(frame.frame_id, now, frame.time_us, size, skipped)
        stamps.append(stamp)
        kept_from = now - self.span_seconds
        if self._holds:
            kept_from = min(kept_from, self._oldest_held_seconds())
        while len(stamps) > _MIN_STAMPS and stamps[1].seconds < kept_from:
            stamps.popleft()
        return stamp

    def hold(self, stamp: FrameStamp) -> None:
        """Keeps a frame within reach for one span of real time, however fast the frames come."""
        while self._holds and self._holds[-1][1] >= stamp.seconds:
            self._holds.pop()  # this hold covers that one
        self._holds.append((perf_counter() + self.span_seconds, stamp.seconds))

    def out_of_reach(self, frame: str) -> Refusal:
        span = self.span_seconds
        return frame_not_available(f"{frame} is not among the good frames of the last {span:g} s")

    def find(self, frame_id: int) -> FrameStamp | None:
        return next((each for each in reversed(self._stamps) if each.frame_id == frame_id), None)

    def nearest(self, time_us: int) -> FrameStamp | None:
        """The frame captured at that time, unless a forgotten or a future one may be nearer.

        Raises a Refusal if that time fits several frames.
        """
        timed = [
            (each, each.time_us - time_us) for each in self._stamps if each.time_us is not None
        ]
        if not timed:
            return None
        index = min(reversed(range(len(timed))), key=lambda each: abs(timed[each][1]))
        (stamp, offset), half_interval_us = timed[index], self.half_interval_us
        # In a pause between two frames, no other frame can be meant. Beside a jump, one can.
        beside = index + (1 if offset < 0 else -1)
        other = timed[beside][1] if 0 <= beside < len(timed) else 0
        in_pause = offset * other < 0 and abs(other) <= MAX_PAUSE_US
        if abs(offset) > (self.tolerance_us if in_pause else half_interval_us):
            return None
        near = [i for i, each in enumerate(timed) if abs(each[1]) <= half_interval_us]
        came_twice = near and near[-1] - near[0] >= len(near)
        if came_twice or sum(each[1] == offset for each in timed) > 1:
            problem = (
                f"several frames were captured at {time_us / 1e6:f} s; name the frame by its id"
            )
            raise frame_not_available(problem)
        return stamp

    def is_ahead(self, time_us: int) -> bool:
        """Whether the frames are about to reach that time. One wrong stamp does not mislead it."""
        for stamp in islice(reversed(self._stamps), 2):
            if stamp.time_us is not None and abs(time_us - stamp.time_us) <= MAX_PAUSE_US:
                return time_us > stamp.time_us
        return False

    def note_crash(self, frame_id: int, time_us: int | None, size: Size) -> None:
        """Takes that frame as the one just shown, so that those before it can be estimated."""
        self._before_crash = FrameStamp(frame_id, self.now, time_us, size, skipped=False)

    def estimate(self, frame_id: int) -> FrameStamp | None:
        """About where a recent frame lay whose stamp a crash has lost."""
        last, oldest = self._before_crash, self.oldest
        # With B-frames, a frame with a slightly higher id may have been answered before the last.
        if last is None or frame_id > last.frame_id + MAX_HELD:
            return None
        if oldest and frame_id > max(last.frame_id, oldest.frame_id):
            return None
        seconds = last.seconds - max(last.frame_id - frame_id, 0) * self.interval_seconds
        recent = self.now - seconds <= self.span_seconds
        return FrameStamp(frame_id, seconds, None, last.size, skipped=False) if recent else None

    def estimate_by_time(self, time_us: int) -> FrameStamp | None:
        last = self._before_crash
        if last is None or last.time_us is None or time_us > last.time_us + self.half_interval_us:
            return None
        frame_id = last.frame_id - round((last.time_us - time_us) / 1e6 / self.interval_seconds)
        return self.estimate(frame_id) if frame_id >= 0 else None

    def tracked_after(self, stamp: FrameStamp) -> list[FrameStamp]:
        """The frames shown after that one, without those that were skipped."""
        later = takewhile(lambda each: each.frame_id != stamp.frame_id, reversed(self._stamps))
        return [each for each in later if not each.skipped][::-1]

    def save(self) -> SavedTimeline:
        newest, clock = self.newest, self._clock
        last_time_us = newest.time_us if newest and clock.last_time is not None else None
        return SavedTimeline(clock.now, clock.interval, tuple(self._stamps), last_time_us)

    def restore(self, saved: SavedTimeline) -> None:
        last_time = None if saved.last_time_us is None else saved.last_time_us / 1e6
        self._clock = Clock(saved.seconds, saved.interval_seconds, last_time)
        self._stamps.extend(saved.stamps)

    def _oldest_held_seconds(self) -> float:
        while self._holds and self._holds[0][0] < perf_counter():
            self._holds.popleft()
        return self._holds[0][1] if self._holds else self.now
