"""Counts what happened to the frames and targets of a run, for its closing summary."""

import time
from collections import Counter

from keepsight_cli.errors import printable
from keepsight_client import Origin, Outcome, Reply, State


class RunSummary:
    def __init__(self, is_timed: bool = True) -> None:
        """A run that waits for a person has no speed to tell."""
        self._is_timed = is_timed
        self.outcomes: Counter[Outcome] = Counter()
        self.last_states: dict[str, State] = {}
        """Of the caller's own targets. A detector's are too many to list."""
        self._detected: set[str] = set()
        self._left_out_count = 0
        self._seen: Counter[str] = Counter()
        self._unseen: Counter[str] = Counter()
        self._first_time = self._last_time = 0.0

    @property
    def frames(self) -> int:
        return self.outcomes.total()

    @property
    def has_targets(self) -> bool:
        return bool(self.last_states or self._detected)

    def count(self, reply: Reply) -> None:
        self._last_time = time.monotonic()
        self._first_time = self._first_time or self._last_time
        self.outcomes[reply.outcome] += 1
        self._left_out_count += reply.left_out
        if reply.outcome in (Outcome.TRACKED, Outcome.NO_TARGETS):
            # A target that someone else has removed is simply missing.
            self.last_states |= dict.fromkeys(self.last_states.keys() - reply.targets, State.ENDED)
        for target in reply.targets.values():
            if target.origin is not Origin.CALLER:
                self._detected.add(target.id)
                continue
            self.last_states[target.id] = target.state
            (self._unseen if target.occluded else self._seen)[target.id] += 1

    def text(self) -> str:
        seconds = self._last_time - self._first_time
        headline = _frames(self.frames)
        if self._is_timed and seconds > 0:
            headline += f" in {seconds:.1f} s ({(self.frames - 1) / seconds:.0f} a second)"
        for outcome in (Outcome.SKIPPED, Outcome.AWAITING_KEYFRAME, Outcome.FAILED):
            if self.outcomes[outcome]:
                headline += f", {self.outcomes[outcome]} {outcome.lower().replace('_', ' ')}"
        targets = [
            f"target {printable(target)}: seen on {_frames(self._seen[target])}, "
            f"unseen on {self._unseen[target]}, {state} at the end"
            for target, state in self.last_states.items()
        ]
        if count := len(self._detected):
            targets.append(f"detections started {count} target{'' if count == 1 else 's'}")
        if self._left_out_count:
            targets.append(f"detections left out at the limit on targets: {self._left_out_count}")
        return "\n".join([headline, *targets])


def _frames(count: int) -> str:
    return f"{count} frame{'' if count == 1 else 's'}"
