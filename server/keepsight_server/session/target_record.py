"""All that a session knows about one target, apart from its tracker."""

import secrets
from dataclasses import replace
from typing import NamedTuple, Self

from keepsight_trackers import Box, Origin, Result, State

from ..media.frames import Size
from .results import TargetResult, TargetState
from .timeline import FrameStamp

_STATES = {state: TargetState[state.name] for state in State}
_APPEARANCE_ID_BITS = 64


class SavedTarget(NamedTuple):
    result: TargetResult
    size: Size
    """The size of the picture that its box lies on."""
    appearance_id: int | None = None
    """A snapshot's tracker is of use only if it was saved with the same id."""
    visibility_seconds: float = 0.0
    """For how long it has been seen without a break, or for how long it has been hidden."""
    portrait: bytes = b""
    """A small picture, from which it can be searched for with no snapshot."""


def new_appearance_id() -> int:
    return secrets.randbits(_APPEARANCE_ID_BITS)


class TargetRecord:
    def __init__(
        self,
        result: Result,
        last_seen: tuple[int, int | None],
        visibility_since: float,
        appearance_id: int | None = None,
        dormant: bool = False,
    ) -> None:
        self.result = result
        """The latest result, on the session's last tracked picture."""
        self.last_seen = last_seen
        """The id and the capture time of the last frame on which it was seen."""
        self.visibility_since = visibility_since
        """When, on the session's clock, it last became seen or hidden."""
        self.appearance_id = new_appearance_id() if appearance_id is None else appearance_id
        """It changes whenever the target's appearance is learned anew."""
        self.dormant = dormant
        """It has no tracker, and only waits for a correction or for the lost timeout."""
        self._found_between_frames = False

    @classmethod
    def start(cls, result: Result, stamp: FrameStamp) -> Self:
        return cls(result, (stamp.frame_id, stamp.time_us), stamp.seconds)

    @classmethod
    def restore(cls, saved: SavedTarget, result: Result, now: float, dormant: bool = False) -> Self:
        last_seen = saved.result.last_seen_frame_id, saved.result.last_seen_time_us
        return cls(result, last_seen, now - saved.visibility_seconds, saved.appearance_id, dormant)

    @property
    def state(self) -> TargetState:
        if self.dormant and self.result.state is not State.ENDED:
            return TargetState.DORMANT
        return _STATES[self.result.state]

    @property
    def reported_hidden(self) -> bool:
        """Whether the client last heard that it is hidden."""
        return self._found_between_frames or self.result.occluded

    def observe(self, result: Result, stamp: FrameStamp) -> None:
        """Takes the result for a frame."""
        seen = result.state.seen
        if seen:
            self.last_seen = stamp.frame_id, stamp.time_us
        if result.state is not self.result.state and seen != self.result.state.seen:
            self.visibility_since = stamp.seconds
        if self._found_between_frames:
            result, self._found_between_frames = replace(result, found_again=seen), False
        self.result = result

    def mark_found_between_frames(self) -> None:
        """A late box has found it. The next frame's result is the one to say so."""
        self._found_between_frames = True

    def pin(self) -> None:
        if self.result.origin is Origin.DETECTOR:
            self.result = replace(self.result, origin=Origin.PINNED)

    def renew_appearance(self) -> None:
        self.appearance_id = new_appearance_id()

    def move(self, box: Box, last_seen: tuple[int, int | None] | None = None) -> None:
        """Changes the box between two frames."""
        self.result = replace(self.result, box=box)
        self.last_seen = last_seen or self.last_seen

    def report(self, target_id: str) -> TargetResult:
        result = self.result
        return TargetResult(
            target_id,
            result.box,
            result.confidence,
            self.state,
            result.occluded,
            *self.last_seen,
            result.found_again,
            label=result.label,
            origin=result.origin,
        )

    def save(self, target_id: str, size: Size, now: float, portrait: bytes) -> SavedTarget:
        seconds = now - self.visibility_since
        return SavedTarget(self.report(target_id), size, self.appearance_id, seconds, portrait)
