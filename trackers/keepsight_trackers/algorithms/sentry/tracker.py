"""Decides, frame by frame, which candidate is the target and how much to learn from it."""

import math
from collections.abc import Sequence

from keepsight_trackers.algorithm import Algorithm, Context, Sighting
from keepsight_trackers.algorithms.sentry import judge
from keepsight_trackers.algorithms.sentry.appearance import Appearance, Candidate, Outlook
from keepsight_trackers.algorithms.sentry.parameters import SentryParameters
from keepsight_trackers.algorithms.sentry.search import Search
from keepsight_trackers.algorithms.sentry.size import ScaleLadder, best_fit
from keepsight_trackers.algorithms.sentry.trail import Trail
from keepsight_trackers.algorithms.sentry.window import FINE, Spotter, Window, footprint
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.response import Peak, logistic
from keepsight_trackers.result import State

# Thresholds on the judge's log-odds.
_CERTAIN = 1.5
_DOUBTFUL = 2.0
_LIKELY = 0.0
_PLAUSIBLE = -3.0
_FOUND = -1.0
_GONE = -5.5
_CALM_BONUS = 2.5
_ISOLATED = 0.3
_DISTINCT = 0.3
_LOWEST_BAR = -5.0
_TAKEN = 4.0
_RUNNER_UP = 3.0

_NEAR_SLOW_SHARE = 0.3
_FAR = Outlook(slow_share=0.5, spread=9)
_SPREAD = 1.5
_PULL = 0.25
_DAMPING = 0.7
_SMALL = 0.1
_OFF_CENTRE = 7
_SCALE_RATE = 0.012
_SIZE_GAIN = 0.55
_CORRECTION_WEIGHT = 4.0


class Sentry(Algorithm[SentryParameters]):
    """The default: the most accurate, and it knows when it cannot see the target."""

    parameter_type = SentryParameters
    watches_camera = True
    detail = 40

    def __init__(self, parameters: SentryParameters, frame: Frame, box: Box) -> None:
        super().__init__(parameters, frame, box)
        cells = footprint(box)
        window = Window(frame, box, cells)
        self._appearance = Appearance(window, cells, parameters.colour_weight)
        self._ladder = ScaleLadder(frame, box)
        self._trail = Trail()
        self._trail.keep(window.grey, window.region)
        self._wobble = 0.3
        self._clutter = -3.0
        self._turn = 0
        self._ladder_next = False
        self._start_afresh(box)

    def update(self, frame: Frame, context: Context) -> Sighting:
        elapsed = min(context.elapsed, 0.25)
        frames = min(max(30 * elapsed, 1), 4)
        self._turn += 1
        self._trail.advance(context.camera, elapsed)
        self._search.advance(context.camera, elapsed)

        best, others = self._look_nearby(frame, context)
        self._trail.keep(best.window.grey, best.window.region)
        others += self._look_farther(frame, context)
        rivals = [other for other in others if other.box.iou(best.box) < 0.25]
        rival = self._search.confirmed(rivals, max(best.score, self._bar()), frames)
        if rival is not None:
            best = rival
            self._appearance.roll_back()
        was_following = self._following and rival is None
        self._weigh(best, rival is not None, context, frames)
        self._trouble += elapsed * (logistic(-2 * self._belief) - self._trouble / 20)

        box = context.predicted
        if self._following:
            box = self._steadied(best, context) if was_following else best.box
            box = self._learn(frame, context, best, box, rivals)
        return self._sighting(box, best, frame, context)

    def correct(self, frame: Frame, box: Box) -> None:
        window = Window(frame, box, self._appearance.cells)
        found = self._appearance.examine(window, Outlook(_NEAR_SLOW_SHARE, spread=0.1))[0]
        # A nudge teaches a little, since a detector is a few pixels off; a rescue teaches a lot.
        rescue = not self._following or box.iou(self._search.anchor) < 0.4
        amount = _CORRECTION_WEIGHT * (4 if rescue else 1)
        if rescue:
            self._appearance.roll_back()
        self._appearance.follow(window, Peak(0, 0, 1), amount)
        self._appearance.remember(found, amount, amount)
        if self.parameters.resize:
            self._ladder.follow(frame, box, 0, _SCALE_RATE * amount)
        self._start_afresh(box)

    def disown(self) -> None:
        self._following, self._belief, self._calm = False, _GONE, 0.0
        self._appearance.roll_back()

    def _start_afresh(self, box: Box) -> None:
        self._search = Search(box)
        self._following = True
        self._belief = 4.0
        self._calm = 1.0
        self._trouble = 0.0
        self._cover = 0.0

    def _look_nearby(self, frame: Frame, context: Context) -> tuple[Candidate, list[Candidate]]:
        """The best candidate around the predicted box, and the others."""
        found = self._examine(frame, context, context.predicted, self._near_outlook(context))
        handicap = _RUNNER_UP if self._following else 0.5
        best = max(found, key=lambda candidate: candidate.score - handicap * candidate.runner_up)
        closer = Outlook(_NEAR_SLOW_SHARE, spread=1.0)
        strayed = context.previous.distance(context.predicted) > best.box.side / 2
        if self._following and strayed and best.score < _LIKELY:
            # The prediction may be what is wrong, as when waves are taken for a pan.
            found += (again := self._examine(frame, context, context.previous, closer))
            best = again[0] if again[0].likeness > best.score + 0.5 else best
        elif math.hypot(best.peak.dx, best.peak.dy) > _OFF_CENTRE and best.score > _GONE - 2:
            # The window's taper weakens and shifts a peak that is far from its middle.
            found += (again := self._examine(frame, context, best.box, closer))
            best = again[0] if again[0].score > best.score - 1 else best
        return best, found

    def _look_farther(self, frame: Frame, context: Context) -> list[Candidate]:
        doubtful = self._belief < _DOUBTFUL and self._turn % 2 == 1
        if not (
            self.parameters.search and (not self._following or doubtful or self._search.has_lead)
        ):
            return []
        place = self._search.next_place(frame, context, self._appearance.colour)
        return self._examine(frame, context, place, _FAR)

    def _near_outlook(self, context: Context) -> Outlook:
        unseen = 0.0 if self._following else context.unseen
        pull = _PULL * logistic(4 - self._belief) if context.camera.still else 0.0
        slow_share = _NEAR_SLOW_SHARE if self._following else _FAR.slow_share
        pull_spread = min(2 * self._wobble + 0.12 + unseen / 2, 4)
        return Outlook(slow_share, min(_SPREAD + unseen, 4), pull, pull_spread)

    def _examine(
        self, frame: Frame, context: Context, box: Box, outlook: Outlook
    ) -> list[Candidate]:
        spotter = self._spotter(frame, context, box, outlook)
        window = Window(frame, box, self._appearance.cells, spotter, self._appearance.prominence)
        found = self._appearance.examine(window, outlook)
        step = 0.6 * min(max(30 * context.elapsed, 1), 6) ** 0.3
        leeway = box.side * (step + 0.7 * min(self._search.staleness, 5))
        for candidate in found:
            miss = min(map(candidate.box.distance, (context.predicted, self._search.anchor)))
            candidate.score = candidate.likeness - math.log1p((miss / leeway) ** 2)
            own = self._following and candidate.box.iou(context.predicted) > 0.4
            if not own and any(candidate.box.iou(taken) > 0.4 for taken in context.neighbours):
                candidate.score -= _TAKEN
        return found

    def _spotter(
        self, frame: Frame, context: Context, box: Box, outlook: Outlook
    ) -> Spotter | None:
        if not self.parameters.foreground:
            return None
        if context.camera.still:
            return lambda _, region: context.camera.foreground(region, (FINE, FINE))
        near_a_small_target = outlook is not _FAR and box.side < _SMALL * frame.bounds.side
        return self._trail.foreground if near_a_small_target else None

    def _bar(self) -> float:
        """What a rival must beat: more where look-alikes have been seen."""
        return min(max(self._clutter, _LOWEST_BAR), 0) + self.parameters.caution

    def _weigh(self, best: Candidate, jumped: bool, context: Context, frames: float) -> None:
        """Tells occlusion from a change of look: only an occluder breaks the fast peak."""
        score = min(max(best.score, -6), 6)
        if jumped or not self._following:
            needed = _FOUND + math.log1p(context.unseen) / 2 + self.parameters.caution
            self._following = jumped or score > needed
            self._belief, self._calm = score, 0.0
            return
        steadiness = (best.cues.fast_peak - self._appearance.usual.fast_peak + 0.55) / 0.3
        # Nothing can be hiding a shape that stands alone, by its motion or by its colour.
        steadiness = max(
            steadiness, (best.isolation - _ISOLATED) / 0.1, (best.cues.contrast - _DISTINCT) / 0.1
        )
        self._calm = max(min(steadiness, self._calm + frames / 30, 1), -1)
        self._belief += (1 - 0.6**frames) * (score - self._belief)
        self._following = self._belief + self._benefit() > _GONE

    def _benefit(self) -> float:
        """The benefit of the doubt that an unbroken track gets."""
        return _CALM_BONUS * max(self._calm, -0.3)

    def _steadied(self, best: Candidate, context: Context) -> Box:
        """Before a fixed camera, a steady walker in doubt is nearer to the prediction."""
        if not context.camera.still:
            return best.box
        share = _DAMPING * logistic(1.5 - best.likeness) / (1 + (self._wobble / 0.15) ** 2)
        (x, y), (expected_x, expected_y) = best.box.centre, context.predicted.centre
        return best.box.shifted(share * (expected_x - x), share * (expected_y - y))

    def _learn(
        self, frame: Frame, context: Context, best: Candidate, box: Box, rivals: Sequence[Candidate]
    ) -> Box:
        """Updates each model as far as the sighting is trusted, and returns the resized box."""
        elapsed, benefit = min(context.elapsed, 0.25), self._benefit()
        plausible = logistic(best.likeness + benefit - _PLAUSIBLE)
        likely = logistic(1.5 * (best.likeness + benefit - _LIKELY))
        certain = logistic(1.5 * (min(best.likeness, self._belief) + 0.7 * benefit - _CERTAIN))
        # What is cut off by the picture's edge would spoil the memory of the whole.
        whole = best.inside**4
        self._search.settle(best.box, context, elapsed, certain)
        self._appearance.age += elapsed
        miss = min(best.box.distance(context.predicted) / box.side, 1)
        self._wobble += 0.1 * certain * (miss - self._wobble)
        clutter = max((rival.likeness for rival in rivals), default=_LOWEST_BAR - 2)
        self._clutter += (
            certain * (0.3 if clutter > self._clutter else elapsed / 10) * (clutter - self._clutter)
        )

        # Above 20 fps, frames take turns at sizing and at training.
        every_frame = elapsed > 1 / 20
        amount = self.parameters.adaptation * 2 * math.sqrt(15 * elapsed if every_frame else 1)
        if self.parameters.resize and (every_frame or self._turn % 2 == 1):
            box = self._resized(
                frame, box, plausible, _SCALE_RATE * amount * likely, not every_frame
            )
        if (every_frame or self._turn % 2 == 0) and plausible > 0.05:
            self._appearance.follow(best.window, best.peak, amount * plausible)
            self._appearance.remember(best, amount * likely * whole, amount * certain * whole)
        return box

    def _resized(self, frame: Frame, box: Box, trust: float, rate: float, both: bool) -> Box:
        """Takes the two readings of size, together or by turns."""
        self._ladder_next = not self._ladder_next
        gain = trust * (_SIZE_GAIN if both else 1.5 * _SIZE_GAIN)
        if both or not self._ladder_next:
            growth = best_fit(frame, box, self._appearance.cells, self._appearance.filter_taps())
            box = box.grown(growth**gain)
        if both or self._ladder_next:
            box = self._ladder.follow(frame, box, gain, rate if both else 1.5 * rate)
        return box

    def _sighting(self, box: Box, best: Candidate, frame: Frame, context: Context) -> Sighting:
        standing = judge.Standing(
            belief=self._belief,
            likeness=min(max(best.likeness, -6), 6),
            first_likeness=self._appearance.first_likeness(best),
            fast_peak=best.cues.fast_peak,
            trouble=math.log1p(self._trouble),
            staleness=math.log1p(3 * self._search.staleness),
            foreground=best.foreground,
            inside=box.shared_area(frame.bounds) / min(box.area, frame.bounds.area),
            unseen=math.log1p(3 * context.unseen),
        )
        confidence = judge.confidence(standing, self._following)
        if not self._following or confidence < self.parameters.flag_below:
            return Sighting(box, confidence, State.OCCLUDED, doubtful=self._following)
        # One odd frame, such as a long stride, is no occlusion; a collapse of the peak is.
        self._cover += 0.3 * (best.lopsided - self._cover)
        covered = self._cover > 0.55 or self._calm < -0.5
        return Sighting(box, confidence, State.PARTIALLY_OCCLUDED if covered else State.TRACKING)
