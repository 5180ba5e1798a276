"""Plays a file to a session at the file's own speed, and pauses it."""

import heapq
import itertools
import threading
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager

from keepsight_client import Frame, Outcome, Reply, Session

_WINDOW = 2  # with few frames in flight, a pause shows at once
_MAX_STEP_SECONDS = 10.0  # a longer gap between two frames would look like a hang
_MAX_LAG_SECONDS = 0.2  # time lost beyond this is not made up by rushing


class Playback:
    """Any thread may set `paused`."""

    def __init__(self, duration: float | None, paused: bool) -> None:
        self.duration = duration
        self._paused = paused
        self._closed = False
        self._changed = threading.Condition()

    @property
    def paused(self) -> bool:
        return self._paused

    @paused.setter
    def paused(self, paused: bool) -> None:
        with self._changed:
            self._paused = paused
            self._changed.notify_all()

    @contextmanager
    def stream(self, session: Session, frames: Iterable[Frame]) -> Iterator[Generator[Reply]]:
        """As `session.stream`. The first picture goes even while paused, to be drawn on."""
        with closing(self._replies(session, frames)) as replies:
            try:
                yield replies
            finally:
                with self._changed:
                    self._closed = True
                    self._changed.notify_all()

    def _replies(self, session: Session, frames: Iterable[Frame]) -> Generator[Reply]:
        unsent = iter(frames)
        for frame in unsent:
            # A stream's end flushes the decoder, which with B-frames would keep the picture back.
            replies = list(session.stream(_up_to_first_shown(frame, unsent)))
            yield from replies
            if any(reply.outcome in (Outcome.TRACKED, Outcome.NO_TARGETS) for reply in replies):
                break
        yield from session.stream(self._paced(unsent), window=_WINDOW)

    def _paced(self, frames: Iterable[Frame]) -> Iterator[Frame]:
        due = time.monotonic()
        for frame, step in with_steps(frames):
            due = max(due + step, time.monotonic() - _MAX_LAG_SECONDS)
            with self._changed:
                self._changed.wait_for(lambda: self._closed, due - time.monotonic())
                if self._paused:
                    self._changed.wait_for(lambda: self._closed or not self._paused)
                    due = time.monotonic()
                if self._closed:
                    return
            yield frame


def _up_to_first_shown(first: Frame, others: Iterator[Frame]) -> Iterator[Frame]:
    for frame in itertools.chain([first], others):
        yield frame
        if not frame.decode_only:
            return


def with_steps(frames: Iterable[Frame]) -> Iterator[tuple[Frame, float]]:
    """Pairs each frame with the seconds to wait before it is sent.

    B-frames come out of order. Their times wait in a heap, which grows as deep as the stream
    reorders, so that the steps are those between the pictures as they are shown.
    """
    clock: float | None = None
    waiting: list[float] = []
    for frame in frames:
        step = 0.0
        if frame.time is not None and not frame.decode_only:
            heapq.heappush(waiting, frame.time)
            if clock is None:
                clock = heapq.heappop(waiting)
            elif frame.time >= clock:
                step = max(heapq.heappop(waiting) - clock, 0.0)
                clock += step
        yield frame, min(step, _MAX_STEP_SECONDS)
