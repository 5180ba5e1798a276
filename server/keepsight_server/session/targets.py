"""A session's targets as clients and metrics see them."""

import secrets
from collections.abc import Container
from contextlib import suppress
from dataclasses import dataclass, field, replace

from google.protobuf.internal.containers import RepeatedCompositeFieldContainer

from keepsight.storage.v1 import storage_pb2 as stored
from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import Box, Frame, InvalidBoxError, Result, State, TargetGroup, TrackerError

from ..media.frames import Size
from ..telemetry import metrics
from .timeline import Moment
from .waiting import Waiting, rescaled

_STATES = {state: pb.TargetState.Value(f"TARGET_STATE_{state.name}") for state in State}


@dataclass(slots=True)
class Note:
    """What the service knows about a target beyond its tracker."""

    state: State
    last_seen_frame_id: int
    last_seen_time_us: int | None
    visibility_since: float
    """When, on the session's clock, it last became seen or hidden."""
    appearance: int = field(default_factory=lambda: secrets.randbits(64))
    dormant: bool = False

    @property
    def reported_state(self) -> "pb.TargetState.ValueType":
        sleeps = self.dormant and self.state is not State.ENDED
        return pb.TARGET_STATE_DORMANT if sleeps else _STATES[self.state]

    def observe(self, result: Result, moment: Moment) -> None:
        seen = result.state.seen
        if seen:
            self.last_seen_frame_id, self.last_seen_time_us = moment.frame_id, moment.time_us
        if result.state is not self.state:
            if seen != self.state.seen:
                self.visibility_since = moment.seconds
            self.state = result.state


class Targets:
    def __init__(self, group: TargetGroup, lost_timeout: float, meter: metrics.Meter) -> None:
        self.group = group
        self.notes: dict[str, Note] = {}
        self.size: Size | None = None
        """The size of the picture that the boxes lie on."""
        self.frame_id: int | None = None
        """The frame that they were last tracked on."""
        self.learned = False
        """Something has changed since the last snapshot."""
        self.new_appearance = False
        """The last snapshot would be of no use to some target."""
        self._untracked: dict[str, Result] = {}
        """Dormant targets, and ended ones that no frame's result has reported yet."""
        self._revived: set[str] = set()
        """Hidden targets that a late box has found since the last frame."""
        self._lost_timeout = lost_timeout
        self._meter = meter

    def update(self, picture: Frame, moment: Moment) -> dict[str, Result]:
        results = self.group.update(picture, moment.seconds)
        if self._untracked:
            results |= self._age_untracked(moment)
        while self._revived:
            target_id = self._revived.pop()
            results[target_id] = replace(
                results[target_id], found_again=results[target_id].state.seen
            )
        self.size, self.frame_id, self.learned = moment.size, moment.frame_id, True
        for target_id, result in results.items():
            note = self.notes[target_id]
            if result.state is not note.state and result.state.seen != note.state.seen:
                self._meter.add(metrics.RECOVERIES if result.state.seen else metrics.OCCLUSIONS)
            self._observe(note, result, moment)
        return results

    def add(self, target_id: str, picture: Frame, box: Box, moment: Moment) -> Result:
        """Starts a target, in place of any of that id."""
        found_again = self._is_hidden(target_id)
        self.remove(target_id)
        result = self.group.add(target_id, picture, box, moment.seconds)
        self.enrol(target_id, Note(result.state, moment.frame_id, moment.time_us, moment.seconds))
        return replace(result, found_again=found_again)

    def add_hidden(self, target_id: str, note: Note, box: Box, portrait: bytes, now: float) -> None:
        """Searches for a target from its portrait. With none, the target is dormant.

        Starting it from its box would learn whatever hides it, and call that found.
        """
        assert self.size is not None
        self.remove(target_id)
        try:
            unseen = now - note.visibility_since
            note.state = self.group.add_unseen(target_id, portrait, box, self.size, unseen).state
        except TrackerError:
            note.state, note.dormant = State.LOST, True
            self._untracked[target_id] = Result(box, 0.0, note.state, note.visibility_since)
        self.enrol(target_id, note)

    def correct(
        self,
        target_id: str,
        picture: Frame,
        box: Box,
        moment: Moment,
        at: float | None,
        forget: bool,
    ) -> Result:
        result = self.group.correct(target_id, picture, box, at, forget)
        self._observe(self.notes[target_id], result, moment)
        if forget:
            self.notes[target_id].appearance = secrets.randbits(64)
            self.new_appearance = True
        return result

    def carried_forward(self, late: Waiting) -> Box | None:
        """Where a late box lies now, if the track was on it then and has been seen ever since."""
        at, note = late.drawn_at, self.notes.get(late.target_id)
        if not (at and note and note.state.seen and note.visibility_since <= at.seconds):
            return None
        return self.group.carried_forward(late.target_id, late.box_on(at.size), at.seconds, at.size)

    def adopt(self, target_id: str, note: Note, caught_up: TargetGroup, moment: Moment) -> None:
        """Takes over a target that has caught up, in place of any of that id."""
        if not self.group:
            self.size, self.frame_id = moment.size, moment.frame_id
        was_hidden = self._is_hidden(target_id)
        self._drop_note(target_id)
        if was_hidden:
            self._revived.add(target_id)
        self.group.adopt(caught_up)
        self.enrol(target_id, note)

    def end(self, target_id: str, note: Note, result: Result, size: Size) -> None:
        """A target ended while it caught up. The next frame's result says so."""
        self.remove(target_id)
        self.size = self.size or size
        self._untracked[target_id] = replace(result, box=rescaled(result.box, size, self.size))
        self.enrol(target_id, note)

    def place(self, target_id: str, box: Box) -> None:
        """Moves a target whose snapshot is stale."""
        with suppress(InvalidBoxError):  # the snapshot's own box is better than none
            self.group.place(target_id, box)

    def enrol(self, target_id: str, note: Note) -> None:
        """Takes note of a target that is now in the group, or untracked."""
        self.notes[target_id] = note
        self._count(note, 1)
        self.learned = self.new_appearance = True

    def remove(self, target_id: str) -> None:
        """Drops the target of that id, if there is one."""
        if target_id in self.group:
            self.group.remove(target_id)
        self._drop_note(target_id)
        self.learned = True

    def remove_ended(self, results: dict[str, Result]) -> None:
        for target_id, result in results.items():
            if result.state is State.ENDED:
                self.remove(target_id)

    def clear(self) -> None:
        for target_id in list(self.notes):
            self.remove(target_id)

    def report(
        self,
        results: dict[str, Result],
        into: RepeatedCompositeFieldContainer[pb.Target],
        leave_out: Container[str],
    ) -> None:
        for target_id, result in results.items():
            if target_id in leave_out:
                continue
            note = self.notes[target_id]
            box = into.add(
                target_id=target_id,
                confidence=result.confidence,
                state=note.reported_state,
                occluded=result.occluded,
                last_seen_frame_id=note.last_seen_frame_id,
                last_seen_time_us=note.last_seen_time_us,
                found_again=result.found_again,
            ).box
            box.x, box.y, box.width, box.height = result.box

    def save(self, record: stored.Record, now: float) -> None:
        """Adds the targets that the record does not have yet."""
        saved_ids = {target.target_id for target in record.session.targets}
        self.report(self.group.results | self._untracked, record.session.targets, saved_ids)
        for target_id in self.notes.keys() - saved_ids:
            note, details = self.notes[target_id], record.details[target_id]
            record.appearances[target_id] = note.appearance
            details.visibility_seconds = now - note.visibility_since
            if target_id in self.group:
                details.portrait = self.group.portrait(target_id)

    def _age_untracked(self, moment: Moment) -> dict[str, Result]:
        for target_id, result in self._untracked.items():
            ended = moment.seconds - result.last_seen > self._lost_timeout
            box = rescaled(result.box, self.size or moment.size, moment.size)
            state = State.ENDED if ended else result.state
            self._untracked[target_id] = replace(result, box=box, state=state)
        return self._untracked

    def _observe(self, note: Note, result: Result, moment: Moment) -> None:
        changed = result.state is not note.state
        if changed:
            self._count(note, -1)
        note.observe(result, moment)
        if changed:
            self._count(note, 1)

    def _is_hidden(self, target_id: str) -> bool:
        note = self.notes.get(target_id)
        return target_id in self._revived or (note is not None and not note.state.seen)

    def _drop_note(self, target_id: str) -> None:
        self._revived.discard(target_id)
        self._untracked.pop(target_id, None)
        if note := self.notes.pop(target_id, None):
            self._count(note, -1)

    def _count(self, note: Note, change: int) -> None:
        if note.state is not State.ENDED:
            self._meter.add(metrics.TARGETS, metrics.STATE_LABELS[note.reported_state], change)
