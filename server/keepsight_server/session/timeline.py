"""Turns capture times, or their absence, into the rising clock that trackers need."""

from collections import deque
from itertools import dropwhile
from typing import NamedTuple, Self

from keepsight.storage.v1 import storage_pb2 as stored

from .frames import Incoming, Size, size_message, size_of

_VIDEO_INTERVAL = 1 / 30
_FEWEST_MOMENTS = 16  # a slow camera's boxes are late by frames, not by seconds
_MOST_MOMENTS = 4096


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
        self.now = 0.0
        self.interval = _VIDEO_INTERVAL
        self.last_time_us: int | None = None

    def advance(self, frame: Incoming, size: Size, skipped: bool) -> Moment:
        """Moves on by the time that has passed or, when that is unknown, by the last interval."""
        step = self.interval
        if frame.time_us is not None and self.last_time_us is not None:
            passed = (frame.time_us - self.last_time_us) / 1e6
            if passed > 0:
                step = passed
                # One long pause says nothing about the camera's rate.
                self.interval = min(passed, 4 * self.interval + _VIDEO_INTERVAL)
        self.last_time_us = frame.time_us
        self.now += step
        moment = Moment(frame.frame_id, self.now, frame.time_us, size, skipped)
        moments = self.moments
        moments.append(moment)
        while len(moments) > _FEWEST_MOMENTS and moments[1].seconds < self.now - self.span_seconds:
            moments.popleft()
        return moment

    def since(self, frame_id: int) -> list[Moment]:
        """That frame and those shown after it, or nothing if it is not among the recent ones."""
        return list(dropwhile(lambda moment: moment.frame_id != frame_id, self.moments))
