"""Chooses which windows to read on a frame, and scores what they show by look and by place."""

import math

from keepsight_trackers.algorithm import Context
from keepsight_trackers.algorithms.sentry.appearance import Appearance, Candidate, Outlook
from keepsight_trackers.algorithms.sentry.belief import Belief
from keepsight_trackers.algorithms.sentry.search import Search
from keepsight_trackers.algorithms.sentry.trail import Trail
from keepsight_trackers.algorithms.sentry.window import FINE, Spotter, Window
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.filters.response import logistic
from keepsight_trackers.runtime.snapshot import Stateful

_CLOSE = Outlook(slow_share=0.3, spread=1.0)
_FAR = Outlook(slow_share=0.5, spread=9)
_PULL = 0.35
_DAMPING = 0.7
_SMALL = 0.1
_OFF_CENTRE = 7
# In log-odds.
_RUNNER_UP = 3.0
_TAKEN = 4.0
_HOPELESS = -7.5


class Lookout(Stateful):
    def __init__(self, appearance: Appearance, belief: Belief, first: Window, motion: bool) -> None:
        self.search = Search(first.box)
        self._appearance, self._belief, self._motion = appearance, belief, motion
        self._trail = Trail()
        self._trail.keep(first.grey, first.region)
        self._wobble = 0.3

    def nearby(
        self, frame: Frame, context: Context, elapsed: float
    ) -> tuple[Candidate, list[Candidate]]:
        """The best candidate around the predicted box, and all of them."""
        self._trail.advance(context.camera, elapsed)
        self.search.advance(context.camera, elapsed)
        following = self._belief.following
        found = self._examine(frame, context, context.predicted, self._near_outlook(context))
        handicap = _RUNNER_UP if following else 0.5
        best = max(found, key=lambda candidate: candidate.score - handicap * candidate.runner_up)
        strayed = context.previous.distance(context.predicted) > best.box.side / 2
        if following and strayed and best.score < 0:
            # The prediction may be what is wrong, as when waves are taken for a pan.
            found += (again := self._examine(frame, context, context.previous, _CLOSE))
            best = again[0] if again[0].likeness > best.score + 0.5 else best
        elif math.hypot(best.peak.dx, best.peak.dy) > _OFF_CENTRE and best.score > _HOPELESS:
            # The window's taper weakens and shifts a peak that is far from its middle.
            found += (again := self._examine(frame, context, best.box, _CLOSE))
            best = again[0] if again[0].score > best.score - 1 else best
        self._trail.keep(best.window.grey, best.window.region)
        return best, found

    def farther(self, frame: Frame, context: Context) -> list[Candidate]:
        place = self.search.next_place(frame, context, self._appearance.colour)
        return self._examine(frame, context, place, _FAR)

    def steadied(self, best: Candidate, context: Context) -> Box:
        """Before a fixed camera, a steady walker in doubt is nearer to the prediction."""
        if not context.camera.still:
            return best.box
        share = _DAMPING * logistic(1.5 - best.likeness) / (1 + (self._wobble / 0.15) ** 2)
        (x, y), (expected_x, expected_y) = best.box.centre, context.predicted.centre
        return best.box.shifted(share * (expected_x - x), share * (expected_y - y))

    def settle(self, box: Box, context: Context, elapsed: float, certainty: float) -> None:
        """Learns how the target moves, and how far predictions miss it."""
        self.search.settle(box, context, elapsed, certainty)
        miss = min(box.distance(context.predicted) / box.side, 1)
        self._wobble += 0.1 * certainty * (miss - self._wobble)

    def _near_outlook(self, context: Context) -> Outlook:
        following = self._belief.following
        unseen = 0.0 if following else context.unseen
        return Outlook(
            slow_share=(_CLOSE if following else _FAR).slow_share,
            spread=min(1.5 + unseen, 4),
            pull=_PULL * logistic(4 - self._belief.level) if context.camera.still else 0.0,
            pull_spread=min(2 * self._wobble + 0.12 + unseen / 2, 4),
        )

    def _examine(
        self, frame: Frame, context: Context, box: Box, outlook: Outlook
    ) -> list[Candidate]:
        spotter = self._spotter(frame, context, box, outlook) if self._motion else None
        window = Window(frame, box, self._appearance.cells, spotter, self._appearance.prominence)
        found = self._appearance.examine(window, outlook)
        step = 0.6 * min(max(30 * context.elapsed, 1), 6) ** 0.3
        leeway = box.side * (step + 0.7 * min(self.search.staleness, 5))
        for candidate in found:
            miss = min(map(candidate.box.distance, (context.predicted, self.search.anchor)))
            candidate.score = candidate.likeness - math.log1p((miss / leeway) ** 2)
            own = self._belief.following and candidate.box.iou(context.predicted) > 0.4
            if not own and any(candidate.box.iou(taken) > 0.4 for taken in context.neighbours):
                candidate.score -= _TAKEN
        return found

    def _spotter(
        self, frame: Frame, context: Context, box: Box, outlook: Outlook
    ) -> Spotter | None:
        if context.camera.still:
            return lambda _, region: context.camera.foreground(region, (FINE, FINE))
        near_a_small_target = outlook is not _FAR and box.side < _SMALL * frame.bounds.side
        return self._trail.foreground if near_a_small_target else None
