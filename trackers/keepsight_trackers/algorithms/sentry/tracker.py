"""Decides, frame by frame, which candidate is the target and how much to learn from it."""

import math

from keepsight_trackers.algorithm import Algorithm, Context, Sighting
from keepsight_trackers.algorithms.sentry import judge
from keepsight_trackers.algorithms.sentry.appearance import Appearance, Candidate, Outlook
from keepsight_trackers.algorithms.sentry.belief import Belief, Trust
from keepsight_trackers.algorithms.sentry.lookout import Lookout
from keepsight_trackers.algorithms.sentry.parameters import SentryParameters
from keepsight_trackers.algorithms.sentry.search import Search
from keepsight_trackers.algorithms.sentry.size import ScaleLadder, best_fit
from keepsight_trackers.algorithms.sentry.window import Window, footprint
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.filters.response import Peak
from keepsight_trackers.result import State

_DOUBTFUL = 2.0
_SCALE_RATE = 0.009
_SIZE_GAIN = 0.65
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
        self._belief = Belief(parameters.caution)
        self._lookout = Lookout(self._appearance, self._belief, window, parameters.foreground)
        self._ladder = ScaleLadder(frame, box)
        self._odd_frame = False

    def update(self, frame: Frame, context: Context) -> Sighting:
        belief, lookout = self._belief, self._lookout
        elapsed = min(context.elapsed, 0.25)
        frames = min(max(30 * elapsed, 1), 4)
        self._odd_frame = not self._odd_frame

        best, found = lookout.nearby(frame, context, elapsed)
        if self._should_search():
            found += lookout.farther(frame, context)
        rivals = [other for other in found if other.box.iou(best.box) < 0.25]
        rival = lookout.search.confirmed(rivals, max(best.score, belief.bar(context)), frames)

        if rival is None and belief.following:
            belief.weigh(best, self._appearance.usual.fast_peak, context, frames)
            box = lookout.steadied(best, context)
        else:
            if rival is not None:
                best = rival
                self._appearance.roll_back()
            belief.resume(best, rival is not None, context)
            box = best.box
        if not belief.following:
            return self._sighting(context.predicted, best, context)

        trust = belief.trust(best)

        def learn() -> Box:
            belief.note_rivals(rivals, trust.identity, elapsed)
            lookout.settle(best.box, context, elapsed, trust.identity)
            return self._learn(frame, best, box, trust, elapsed)

        return self._sighting(box, best, context)._replace(learn=learn)

    def correct(self, frame: Frame, box: Box) -> None:
        window = Window(frame, box, self._appearance.cells)
        found = self._appearance.examine(window, Outlook(slow_share=0.3, spread=0.1))[0]
        # A nudge teaches a little, since a detector is a few pixels off; a rescue teaches a lot.
        rescue = not self._belief.following or box.iou(self._lookout.search.anchor) < 0.4
        amount = _CORRECTION_WEIGHT * (4 if rescue else 1)
        if rescue:
            self._appearance.roll_back()
        self._appearance.follow(window, Peak(0, 0, 1), amount)
        self._appearance.remember(found, amount, amount)
        self._ladder.follow(frame, box, 0, _SCALE_RATE * amount)
        self._lookout.search = Search(box)
        self._belief.affirm()

    def _should_search(self) -> bool:
        doubtful = self._belief.level < _DOUBTFUL and self._odd_frame
        wanted = doubtful or not self._belief.following or self._lookout.search.has_lead
        return wanted and self.parameters.search

    def _learn(self, frame: Frame, best: Candidate, box: Box, trust: Trust, elapsed: float) -> Box:
        """Updates each model as far as the sighting is trusted, and returns the resized box."""
        appearance, odd = self._appearance, self._odd_frame
        appearance.age += elapsed
        # Above 20 fps, frames take turns at sizing and training; below, at the two size readings.
        slow_camera = elapsed > 1 / 20
        amount = self.parameters.adaptation * 2 * math.sqrt(15 * elapsed if slow_camera else 1)
        boost = 1.5 if slow_camera else 1
        if self.parameters.resize and odd != slow_camera:
            growth = best_fit(frame, box, appearance.cells, appearance.filter_taps())
            box = box.grown(growth ** (boost * _SIZE_GAIN * trust.size))
        if self.parameters.resize and odd:
            rate = boost * _SCALE_RATE * amount * trust.colours
            box = self._ladder.follow(frame, box, boost * _SIZE_GAIN * trust.size, rate)
        if (slow_camera or not odd) and trust.position > 0.05:
            appearance.follow(best.window, best.peak, amount * trust.position)
            # What is cut off by the picture's edge would spoil the memory of the whole.
            amount *= best.inside**4
            appearance.remember(best, amount * trust.colours, amount * trust.identity)
        return box

    def _sighting(self, box: Box, best: Candidate, context: Context) -> Sighting:
        belief = self._belief
        standing = judge.Standing(
            belief=belief.level,
            likeness=min(max(best.likeness, -6), 6),
            fast_peak=best.cues.fast_peak,
            foreground=best.foreground,
            inside=self._appearance.inside(best.window, box),
            unseen=math.log1p(3 * context.unseen),
            fixed_camera=context.camera.still,
        )
        confidence = judge.confidence(standing, belief.following)
        if not belief.following or confidence < self.parameters.flag_below:
            return Sighting(box, confidence, State.OCCLUDED, doubtful=belief.following)
        state = State.PARTIALLY_OCCLUDED if belief.partly_covered else State.TRACKING
        return Sighting(box, confidence, state)
