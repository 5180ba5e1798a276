"""The session's clock, and where its recent frames lie on it."""

from collections import deque
from itertools import takewhile
from typing import NamedTuple, Self

from keepsight.storage.v1 import storage_pb2 as stored
from keepsight_trackers import Clock

from ..media.frames import Incoming, Size, size_message, size_of

_FEWEST_MOMENTS = 16  # a slow camera's boxes are late by frames, not by seconds
_MOST_MOMENTS = 4096
_NEAR_SECONDS = 0.5  # how far a capture time may lie from the frame that it is taken to mean


class Moment(NamedTuple):
    frame_id: int
    seconds: float
    time_us: int | None
    size: Size
    skipped: bool

    @classmethod
    def of(cls, saved: stored.Moment) -> Self:
        time_us = saved.time_us if saved.HasField("time_us") else None
        return cls(saved.frame_id, saved.seconds, time_us, size_of(saved.size), saved.skipped)

    def to_message(self) -> stored.Moment:
        return stored.Moment(
            frame_id=self.frame_id,
            seconds=self.seconds,
            time_us=self.time_us,
            size=size_message(self.size),
            skipped=self.skipped,
        )


class Timeline:
    """The clock, and the recent good frames in display order."""

    def __init__(self, span_seconds: float) -> None:
        self.span_seconds = span_seconds
        self.moments: deque[Moment] = deque(maxlen=_MOST_MOMENTS)
        self.clock = Clock()

    @property
    def half_interval_us(self) -> float:
        return self.clock.interval * 1e6 / 2

    @property
    def near_us(self) -> float:
        """How far a capture time may lie from the frame that it means."""
        return max(self.clock.interval, _NEAR_SECONDS) * 1e6

    def advance(self, frame: Incoming, size: Size, skipped: bool) -> Moment:
        self.clock.advance(None if frame.time_us is None else frame.time_us / 1e6)
        now, moments = self.clock.now, self.moments
        moment = Moment(frame.frame_id, now, frame.time_us, size, skipped)
        moments.append(moment)
        while len(moments) > _FEWEST_MOMENTS and moments[1].seconds < now - self.span_seconds:
            moments.popleft()
        return moment

    def find(self, frame_id: int) -> Moment | None:
        return next((each for each in reversed(self.moments) if each.frame_id == frame_id), None)

    def nearest(self, time_us: int) -> Moment | None:
        """The frame captured at that time, unless an older or a later one may be nearer."""
        offsets = {m: m.time_us - time_us for m in reversed(self.moments) if m.time_us is not None}
        if not offsets:
            return None
        moment = min(offsets, key=lambda each: abs(offsets[each]))
        beyond = offsets[moment] > 0 and moment is self.moments[0]
        beyond |= offsets[moment] < 0 and moment is self.moments[-1]
        near = self.half_interval_us if beyond else self.near_us
        return moment if abs(offsets[moment]) <= near else None

    def tracked_after(self, moment: Moment) -> list[Moment]:
        """The frames shown after that one, without those that were skipped."""
        later = takewhile(lambda each: each.frame_id != moment.frame_id, reversed(self.moments))
        return [each for each in later if not each.skipped][::-1]

    def save(self, state: stored.Snapshot, with_frames: bool) -> None:
        state.seconds, state.interval_seconds = self.clock.now, self.clock.interval
        if with_frames:
            state.moments.extend(moment.to_message() for moment in self.moments)
            last_time_us = self.moments[-1].time_us if self.moments else None
            if self.clock.last_time is not None and last_time_us is not None:
                state.last_time_us = last_time_us

    def restore(self, state: stored.Snapshot, with_frames: bool) -> None:
        self.clock = Clock(state.seconds, state.interval_seconds)
        if with_frames:
            self.moments.extend(map(Moment.of, state.moments))
            if state.HasField("last_time_us"):
                self.clock.last_time = state.last_time_us / 1e6
