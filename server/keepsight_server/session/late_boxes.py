"""Boxes drawn on frames that have been answered. They catch up in slices between newer frames."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from time import perf_counter

from keepsight_trackers import InvalidBoxError

from ..errors import Refusal, frame_not_available
from ..media.source import FrameSource
from .catch_up import CatchUp
from .pending import CommandState, PendingCommand, SavedCommand
from .results import CommandResult
from .target_record import SavedTarget
from .targets import Targets
from .timeline import Timeline

_MAX_DELAY_SECONDS = 0.8  # how far catching up may put a session behind its camera
_MIN_BUDGET_SECONDS = 0.2  # what a new late box may take even if the session is behind already
_MIN_STEPS_PER_FRAME = 2  # more than one, so that even a session with no time to spare gets there
_IDLE_SLICE_SECONDS = 0.005


class LateBoxes:
    """They catch up one at a time, in the order sent, so only one needs a decoder."""

    def __init__(
        self,
        targets: Targets,
        source: FrameSource,
        timeline: Timeline,
        report_failure: Callable[[CommandResult], None],
    ) -> None:
        self._targets = targets
        self._source = source
        self._timeline = timeline
        self._report_failure = report_failure
        self._queue: deque[CatchUp] = deque()
        self._steps: Iterator[None] | None = None
        """The remaining steps of the first in the queue, once it has begun."""
        self._shifts: list[PendingCommand] = []
        self._budget_seconds = _MAX_DELAY_SECONDS
        """The time that catching up may take now. It is negative after a step that overran."""
        self._paused_at = 0.0
        self._awaits_replay = False

    @property
    def catching_up(self) -> Sequence[CatchUp]:
        return self._queue

    @property
    def pending(self) -> list[PendingCommand]:
        return [*self._shifts, *(each.pending for each in self._queue)]

    @property
    def has_idle_work(self) -> bool:
        return bool(self._queue) and not self._awaits_replay

    @property
    def memory_bytes(self) -> int:
        return sum(each.memory_bytes for each in list(self._queue))

    def is_catching_up(self, target_id: str) -> bool:
        return any(each.target_id == target_id for each in self._queue)

    def accept(self, pending: PendingCommand) -> bool:
        """Returns whether the box is still pending. Raises a Refusal or InvalidBoxError."""
        catch_up = CatchUp(pending, self._targets, self._source, self._timeline)
        if not self.is_catching_up(pending.target_id) and self._take_as_shift(pending):
            return True
        if not self._source.history.holds(pending.frame_id):
            raise frame_not_available(
                f"frame {pending.frame_id} is no longer kept: the session was resumed "
                "since, or memory is short"
            )
        self._queue.append(catch_up)
        self._run(self._budget_seconds, raise_for=catch_up)
        return pending in self.pending

    def run_before_frame(self, waited_seconds: float) -> None:
        """Uses the time that the session has to spare before it answers a frame."""
        allowed = _MAX_DELAY_SECONDS - waited_seconds
        if not self._queue:
            self._budget_seconds = max(allowed, _MIN_BUDGET_SECONDS)
            return
        # What the last frame left of the camera's interval can be spent at no cost in delay.
        earned = self._timeline.interval_seconds - (perf_counter() - self._paused_at)
        self._budget_seconds = min(max(self._budget_seconds + earned, -_MAX_DELAY_SECONDS), allowed)
        self._run(self._budget_seconds, _MIN_STEPS_PER_FRAME)

    def run_while_idle(self) -> None:
        self._run(_IDLE_SLICE_SECONDS, min_steps=1)

    def take_shifts(self) -> list[PendingCommand]:
        """Hands over the corrections that are to shift their targets on this frame."""
        shifts, self._shifts = self._shifts, []
        return shifts

    def cancel(self, target_id: str) -> None:
        if self._queue and self._queue[0].target_id == target_id:
            self._steps = None
        self._queue = deque(each for each in self._queue if each.target_id != target_id)
        self._drop_shifts(target_id)

    def save_commands(self) -> list[SavedCommand]:
        """The boxes that have not started to catch up."""
        shifts = [each.save(self._targets.carried_forward(each)) for each in self._shifts]
        return shifts + [each.pending.save() for each in self._queue if not each.has_started]

    def save_target(self) -> SavedTarget | None:
        """The target that is part of the way to the present, if there is one."""
        return self._queue[0].save_target() if self._queue else None

    def restore(self, pending: PendingCommand) -> None:
        if pending.state is CommandState.SHIFT:
            self._shifts.append(pending)
        else:
            self._queue.append(CatchUp(pending, self._targets, self._source, self._timeline))
            self._awaits_replay = True  # the client may yet send its recent video again

    def _take_as_shift(self, pending: PendingCommand) -> bool:
        """Spares a correction the catching up, if it agrees with the track."""
        command, drawn_at = pending.command, pending.drawn_at
        assert drawn_at is not None
        # A new appearance is learned from the very pixels that were boxed, if those remain.
        relearns = command.forget_appearance and self._source.history.holds(drawn_at.frame_id)
        if command.adds or relearns or not self._targets.carried_forward(pending):
            return False
        pending.mark_as_shift()
        self._shifts.append(pending)
        return True

    def _run(self, seconds: float, min_steps: int = 0, raise_for: CatchUp | None = None) -> None:
        """Takes steps for that long, and charges the time to the budget.

        A box that fails is reported with the next frame, unless it is `raise_for`.
        """
        started, self._awaits_replay = perf_counter(), False
        while self._queue and (min_steps > 0 or perf_counter() - started < seconds):
            catch_up = self._queue[0]
            min_steps -= 1
            try:
                self._step(catch_up)
            except (Refusal, InvalidBoxError) as error:
                self._drop_first()
                if catch_up is raise_for:
                    raise
                self._report_failure(catch_up.pending.failed(error))
        self._paused_at = perf_counter()
        self._budget_seconds -= self._paused_at - started

    def _step(self, catch_up: CatchUp) -> None:
        if self._steps is None:
            # The box ahead of it in the queue may have brought the track into agreement with it.
            if self._take_as_shift(catch_up.pending):
                self._drop_first()
                return
            self._steps = catch_up.steps()
        try:
            next(self._steps)
        except StopIteration:
            self._drop_first()
            self._drop_shifts(catch_up.target_id)  # they were measured from the old track

    def _drop_first(self) -> None:
        self._queue.popleft()
        self._steps = None

    def _drop_shifts(self, target_id: str) -> None:
        self._shifts = [each for each in self._shifts if each.target_id != target_id]
