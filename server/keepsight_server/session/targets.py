"""A session's targets as clients and metrics see them."""

import secrets
from dataclasses import dataclass, field, replace

from google.protobuf.internal.containers import RepeatedCompositeFieldContainer

from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import Box, Frame, Result, State, TargetGroup

from .. import metrics
from .frames import Size
from .timeline import Moment
from .waiting import rescaled

_STATES = {state: pb.TargetState.Value(f"TARGET_STATE_{state.name}") for state in State}


@dataclass(slots=True)
class Note:
    """What the service knows about a target beyond its tracker."""

    state: State
    last_seen_frame_id: int
    last_seen_time_us: int | None
    appearance: int = field(default_factory=lambda: secrets.randbits(64))


class Targets:
    def __init__(self, group: TargetGroup, lost_timeout: float, meter: metrics.Meter) -> None:
        self.group = group
        self.dormant: dict[str, Result] = {}
        """Targets that were hidden when their appearance was lost. Only a correction finds them."""
        self.notes: dict[str, Note] = {}
        self.size: Size | None = None
        """The size of the picture that the boxes lie on."""
        self.frame_id: int | None = None
        """The frame that they were last tracked on."""
        self.learned = False
        """Something has changed since the last snapshot."""
        self.new_appearance = False
        """The last snapshot would be of no use to some target."""
        self._lost_timeout = lost_timeout
        self._meter = meter

    def __contains__(self, target_id: str) -> bool:
        return target_id in self.group or target_id in self.dormant

    def update(self, picture: Frame, moment: Moment) -> dict[str, Result]:
        results = self.group.update(picture, moment.seconds)
        if self.dormant:
            results |= self._age_dormant(moment)
        self.size, self.frame_id, self.learned = moment.size, moment.frame_id, True
        for target_id, result in results.items():
            note = self.notes[target_id]
            if result.state is not note.state and result.state.seen != note.state.seen:
                self._meter.add(metrics.RECOVERIES if result.state.seen else metrics.OCCLUSIONS)
            self._observe(note, result, moment)
        return results

    def add(self, target_id: str, picture: Frame, box: Box, moment: Moment) -> Result:
        result = self.group.add(target_id, picture, box, moment.seconds)
        self.enrol(target_id, Note(result.state, moment.frame_id, moment.time_us))
        return result

    def correct(
        self,
        target_id: str,
        picture: Frame,
        box: Box,
        moment: Moment,
        at: float | None,
        forget: bool,
    ) -> Result:
        if target_id in self.dormant:
            self.remove(target_id)
            return self.add(target_id, picture, box, moment)
        result = self.group.correct(target_id, picture, box, at, forget)
        self._observe(self.notes[target_id], result, moment)
        if forget:
            self.notes[target_id].appearance = secrets.randbits(64)
            self.new_appearance = True
        return result

    def enrol(self, target_id: str, note: Note) -> None:
        """Takes note of a target that is now in the group, or dormant."""
        self.notes[target_id] = note
        self._count(note.state, 1)
        self.learned = self.new_appearance = True

    def remove(self, target_id: str) -> None:
        if target_id in self.group:
            self.group.remove(target_id)
        self.dormant.pop(target_id, None)
        self._count(self.notes.pop(target_id).state, -1)
        self.learned = True

    def clear(self) -> None:
        for target_id in list(self.notes):
            self.remove(target_id)

    def report(
        self, results: dict[str, Result], into: RepeatedCompositeFieldContainer[pb.Target]
    ) -> None:
        """Writes the results out, and forgets the targets that they end."""
        for target_id, result in results.items():
            note = self.notes[target_id]
            box = into.add(
                target_id=target_id,
                confidence=result.confidence,
                state=_STATES[result.state],
                occluded=result.occluded,
                last_seen_frame_id=note.last_seen_frame_id,
                last_seen_time_us=note.last_seen_time_us,
            ).box
            box.x, box.y, box.width, box.height = result.box
            if result.state is State.ENDED:
                self.remove(target_id)

    def _age_dormant(self, moment: Moment) -> dict[str, Result]:
        results = {}
        for target_id, result in self.dormant.items():
            ended = moment.seconds - result.last_seen > self._lost_timeout
            box = rescaled(result.box, self.size or moment.size, moment.size)
            results[target_id] = replace(
                result, box=box, state=State.ENDED if ended else result.state
            )
        self.dormant = {key: each for key, each in results.items() if each.state is not State.ENDED}
        return results

    def _observe(self, note: Note, result: Result, moment: Moment) -> None:
        if result.state.seen:
            note.last_seen_frame_id, note.last_seen_time_us = moment.frame_id, moment.time_us
        if result.state is not note.state:
            self._count(note.state, -1)
            self._count(result.state, 1)
            note.state = result.state

    def _count(self, state: State, change: int) -> None:
        if state is not State.ENDED:
            self._meter.add(metrics.TARGETS, metrics.STATE_LABELS[_STATES[state]], change)
