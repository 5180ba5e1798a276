"""Turns a session's results into events that are each worth an alarm."""

from collections import deque
from collections.abc import Callable, Collection, Iterable
from enum import StrEnum, auto
from typing import NamedTuple

from keepsight_trackers import Box, Origin

from ..telemetry import metrics
from .clock import now_unix_us
from .pending import Command
from .results import FrameResult, TargetResult, TargetState

_DEBOUNCE_SECONDS = 0.5  # on the session's clock
_MAX_UNSAVED = 10_000  # while the store is down; the oldest are dropped past this
_EVENT_BYTES = 256  # about


class EventKind(StrEnum):
    TARGET_STARTED = auto()
    TARGET_HIDDEN = auto()
    TARGET_FOUND_AGAIN = auto()
    TARGET_LEFT = auto()
    TARGET_ENDED = auto()
    CAMERA_STALLED = auto()
    CAMERA_CAME_BACK = auto()
    SESSION_OPENED = auto()
    SESSION_CLOSED = auto()


class EndCause(StrEnum):
    LOST = auto()
    REMOVED = auto()
    CLOSED = auto()
    EXPIRED = auto()
    DELETED = auto()


class Event(NamedTuple):
    """The message of the same name in the .proto file describes each field."""

    kind: EventKind | None
    """None while it only describes a target."""
    unix_us: int = 0
    """With 0, its time is the one at which the store takes it."""
    cause: EndCause | None = None
    target_id: str = ""
    box: Box | None = None
    frame_id: int | None = None
    time_us: int | None = None
    label: str = ""
    origin: Origin | None = None


class UnsavedEvents(NamedTuple):
    """Events are numbered from 0 each time that the session is opened or resumed."""

    first_number: int
    events: tuple[Event, ...]


_SEEN, _HIDDEN, _LEFT = (
    EventKind.TARGET_FOUND_AGAIN,
    EventKind.TARGET_HIDDEN,
    EventKind.TARGET_LEFT,
)
# The event that announces each state.
_KIND_OF_STATE = {
    TargetState.TRACKING: _SEEN,
    TargetState.PARTIALLY_OCCLUDED: _SEEN,
    TargetState.OCCLUDED: _HIDDEN,
    TargetState.LOST: _HIDDEN,
    TargetState.DORMANT: _HIDDEN,
    TargetState.OUT_OF_VIEW: _LEFT,
    TargetState.ENDED: EventKind.TARGET_ENDED,
}


class _Announced:
    """What has been said of one target."""

    __slots__ = ("_former", "change", "change_seconds", "kind", "latest")

    def __init__(self, former: Event) -> None:
        self.kind = former.kind
        """_SEEN, _HIDDEN or _LEFT; or None before it has started."""
        self.latest: TargetResult | None = None
        self.change: Event | None = None
        """How it was when it stopped being as announced."""
        self.change_seconds = 0.0
        self._former = former

    def describe(self) -> Event:
        if self.latest is None:
            return self._former._replace(kind=self.kind)
        seen = self.latest.last_seen_frame_id, self.latest.last_seen_time_us
        return _about(self.latest, *seen)._replace(kind=self.kind)

    def ending(self, cause: EndCause, unix_us: int) -> list[Event]:
        last = self.describe()._replace(unix_us=unix_us)
        start = [] if self.kind else [last._replace(kind=EventKind.TARGET_STARTED)]
        return [*start, last._replace(kind=EventKind.TARGET_ENDED, cause=cause)]


class Announcer:
    """It compares each result with what it has said so far, which is saved with the events.

    So after a crash it says only what the stored events lack, whatever frames were lost.
    """

    def __init__(self, meter: metrics.Meter) -> None:
        self._targets: dict[str, _Announced] = {}
        self._unsaved: deque[Event] = deque()
        self._first_number = 0
        self._saved_count = 0
        self._meter = meter

    @property
    def has_unsaved(self) -> bool:
        """Any thread may read it."""
        return self._first_number + len(self._unsaved) > self._saved_count

    @property
    def memory_bytes(self) -> int:
        return len(self._unsaved) * _EVENT_BYTES

    def on_added(self, command: Command) -> None:
        self._drop_vanished(command.target_id)
        added = Event(
            kind=None,
            target_id=command.target_id,
            box=command.box,
            label=command.label,
            origin=command.origin,
        )
        self._targets[command.target_id] = _Announced(added)

    def on_removed(self, target_id: str) -> None:
        self._end(target_id, EndCause.REMOVED)

    def on_result(
        self, result: FrameResult, seconds: float, existing_ids: Callable[[], Collection[str]]
    ) -> None:
        """Takes a result that shows every target. `existing_ids` also has the pending ones."""
        reported_count = len(result.targets)
        for target in result.targets:
            announced = self._targets.get(target.target_id)
            if announced is None or announced.kind is None:
                announced = self._start(target, result)
            kind = _KIND_OF_STATE[target.state]
            if kind is EventKind.TARGET_ENDED:
                self._end_lost(announced, target)
                reported_count -= 1
                continue
            announced.latest = target
            if kind is not announced.kind or announced.change:
                now = _about(target, result.frame_id, result.time_us)
                self._debounce(announced, kind, now, seconds)
        if len(self._targets) > reported_count:
            for target_id in self._targets.keys() - existing_ids():
                self._drop_vanished(target_id)

    def closing_events(self, cause: EndCause) -> list[Event]:
        """What is to be said if the session ends now. This changes nothing."""
        ends = [event for each in self._targets.values() for event in each.ending(cause, 0)]
        return [*ends, Event(EventKind.SESSION_CLOSED, cause=cause)]

    def unsaved(self) -> UnsavedEvents:
        while self._first_number < self._saved_count:
            self._drop_oldest()
        return UnsavedEvents(self._first_number, tuple(self._unsaved))

    def mark_saved(self, count: int) -> None:
        """Says that the events numbered below `count` are in the store. Any thread may call it."""
        self._saved_count = count

    def save(self) -> tuple[Event, ...]:
        return tuple(each.describe() for each in self._targets.values())

    def restore(self, saved: Iterable[Event]) -> None:
        self._targets = {each.target_id: _Announced(each) for each in saved}

    def _start(self, target: TargetResult, result: FrameResult) -> _Announced:
        about = _about(target, result.frame_id, result.time_us)
        self._say(about._replace(kind=EventKind.TARGET_STARTED, unix_us=now_unix_us()))
        announced = self._targets[target.target_id] = _Announced(about._replace(kind=_SEEN))
        return announced

    def _debounce(self, announced: _Announced, kind: EventKind, now: Event, seconds: float) -> None:
        assert announced.latest is not None
        # Catching up only counts as hidden, and a target that has left is hidden already.
        is_no_news = announced.latest.catching_up or (kind, announced.kind) == (_HIDDEN, _LEFT)
        if kind is announced.kind or is_no_news:
            announced.change = None
        elif announced.change is None or (announced.change.kind is _SEEN) != (kind is _SEEN):
            announced.change, announced.change_seconds = now._replace(kind=kind), seconds
        elif seconds - announced.change_seconds >= _DEBOUNCE_SECONDS:
            self._say(announced.change._replace(kind=kind, unix_us=now_unix_us()))
            announced.kind, announced.change = kind, None

    def _end_lost(self, announced: _Announced, target: TargetResult) -> None:
        was_leaving = announced.latest and announced.latest.state is TargetState.OUT_OF_VIEW
        if was_leaving and announced.change:  # an exit can end it before the debounce is over
            self._say(announced.change._replace(kind=_LEFT, unix_us=now_unix_us()))
        announced.latest = target
        self._end(target.target_id, EndCause.LOST)

    def _drop_vanished(self, target_id: str) -> None:
        """For a target that a crash took, or whose add failed after it was accepted."""
        if (announced := self._targets.get(target_id)) and announced.kind:
            self._end(target_id, EndCause.LOST)
        self._targets.pop(target_id, None)

    def _end(self, target_id: str, cause: EndCause) -> None:
        if announced := self._targets.pop(target_id, None):
            for event in announced.ending(cause, now_unix_us()):
                self._say(event)

    def _say(self, event: Event) -> None:
        self._unsaved.append(event)
        if len(self._unsaved) > _MAX_UNSAVED:
            self._meter.add(metrics.EVENTS_DROPPED, amount=self._first_number >= self._saved_count)
            self._drop_oldest()

    def _drop_oldest(self) -> None:
        self._first_number += 1
        self._unsaved.popleft()


def _about(target: TargetResult, frame_id: int, time_us: int | None) -> Event:
    return Event(
        kind=None,
        target_id=target.target_id,
        box=target.box,
        frame_id=frame_id,
        time_us=time_us,
        label=target.label,
        origin=target.origin,
    )
