"""Boxes drawn on frames that have been answered. They catch up in slices between newer frames."""

from collections import deque
from collections.abc import Iterator
from time import perf_counter

from keepsight.storage.v1 import storage_pb2 as stored
from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import InvalidBoxError

from ..errors import Refusal
from ..media.source import Source
from .catch_up import CatchUp
from .targets import Targets
from .timeline import Timeline
from .waiting import Waiting, box_message, frame_not_available

# How far catching up may put a session behind its camera, and the least that it may take at once.
_MAX_DELAY_SECONDS = 0.8
_MIN_DELAY_SECONDS = 0.2
_MIN_STEPS_PER_FRAME = 2  # more than one, so that even a session with no time to spare gets there
_IDLE_SLICE_SECONDS = 0.005


class LateBoxes:
    """They catch up one at a time, in the order sent, so only one needs a decoder."""

    def __init__(
        self,
        targets: Targets,
        source: Source,
        timeline: Timeline,
        failures: list[pb.CommandResult],
    ) -> None:
        self.queue: deque[CatchUp] = deque()
        self.offsets: list[Waiting] = []
        """Corrections that agree with the track, and only shift it on the next frame."""
        self._targets = targets
        self._source = source
        self._timeline = timeline
        self._failures = failures
        self._spare_seconds = _MAX_DELAY_SECONDS
        self._paused_at = 0.0
        self._awaits_frames = False
        self._steps: Iterator[None] | None = None
        """Those of the first in the queue, once it has begun."""

    @property
    def pending(self) -> list[Waiting]:
        return [*self.offsets, *(each.waiting for each in self.queue)]

    @property
    def can_go_on(self) -> bool:
        return bool(self.queue) and not self._awaits_frames

    @property
    def memory_bytes(self) -> int:
        return sum(each.memory_bytes for each in list(self.queue))

    def accept(self, waiting: Waiting) -> bool:
        """Returns whether the box is still pending. Raises a Refusal if it cannot be used."""
        catch_up = CatchUp(waiting, self._targets, self._source, self._timeline)
        in_line = any(each.waiting.target_id == waiting.target_id for each in self.queue)
        if not in_line and self._take_as_offset(waiting):
            return True
        if not self._source.history.holds(catch_up.reached.frame_id):
            raise frame_not_available(
                f"frame {catch_up.reached.frame_id} is no longer kept: the session was resumed "
                "since, or memory is short"
            )
        self.queue.append(catch_up)
        self._spare_seconds -= self._run(self._spare_seconds, raise_for=catch_up)
        return waiting in self.pending

    def before_frame(self, waited_seconds: float) -> None:
        """Uses the time that the session has to spare before it answers a frame."""
        allowed = _MAX_DELAY_SECONDS - waited_seconds
        if not self.queue:
            self._spare_seconds = max(allowed, _MIN_DELAY_SECONDS)
            return
        # What the last frame left of the camera's interval can be spent at no cost in delay.
        earned = self._timeline.clock.interval - (perf_counter() - self._paused_at)
        self._spare_seconds = min(max(self._spare_seconds + earned, -_MAX_DELAY_SECONDS), allowed)
        self._spare_seconds -= self._run(self._spare_seconds, _MIN_STEPS_PER_FRAME)

    def while_idle(self) -> None:
        # This delays no frame, but it does use up the time between two of them.
        self._spare_seconds -= self._run(_IDLE_SLICE_SECONDS, min_steps=1)

    def cancel(self, target_id: str) -> None:
        if self.queue and self.queue[0].waiting.target_id == target_id:
            self._steps = None
        self.queue = deque(each for each in self.queue if each.waiting.target_id != target_id)
        self._drop_offsets(target_id)

    def save(self, record: stored.Record) -> None:
        for waiting in self.offsets:
            record.waiting.append(waiting.to_message())
            if box := self._targets.carried_forward(waiting):
                record.waiting[-1].carried_box.CopyFrom(box_message(box))
        for each in self.queue:
            each.save(record, self._targets.size or each.reached.size)

    def restore(self, waiting: Waiting) -> None:
        if waiting.due:
            self.offsets.append(waiting)
        else:
            self.queue.append(CatchUp(waiting, self._targets, self._source, self._timeline))
            self._awaits_frames = True  # the client may yet replay its video

    def _take_as_offset(self, waiting: Waiting) -> bool:
        assert waiting.drawn_at is not None
        # A new appearance is learned from the very pixels that were boxed, if those remain.
        relearns = waiting.learns and self._source.history.holds(waiting.drawn_at.frame_id)
        if waiting.adds or relearns or not self._targets.carried_forward(waiting):
            return False
        waiting.due = True
        self.offsets.append(waiting)
        return True

    def _run(self, seconds: float, min_steps: int = 0, raise_for: CatchUp | None = None) -> float:
        """Returns the seconds spent."""
        started, self._awaits_frames = perf_counter(), False
        while self.queue and (min_steps > 0 or perf_counter() - started < seconds):
            catch_up = self.queue[0]
            min_steps -= 1
            try:
                self._step(catch_up)
            except (Refusal, InvalidBoxError) as error:
                self._leave_queue()
                if catch_up is raise_for:
                    raise
                self._failures.append(catch_up.waiting.failure(error))
        self._paused_at = perf_counter()
        return self._paused_at - started

    def _step(self, catch_up: CatchUp) -> None:
        if self._steps is None:
            # The box ahead of it in the queue may have brought the track into agreement with it.
            if self._take_as_offset(catch_up.waiting):
                self._leave_queue()
                return
            self._steps = catch_up.steps()
        try:
            next(self._steps)
        except StopIteration:
            self._leave_queue()
            self._drop_offsets(catch_up.waiting.target_id)  # they were measured from the old track

    def _leave_queue(self) -> None:
        self.queue.popleft()
        self._steps = None

    def _drop_offsets(self, target_id: str) -> None:
        self.offsets = [each for each in self.offsets if each.target_id != target_id]
