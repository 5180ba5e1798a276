"""Matches, locates, and decides between renewing the model and widening the search."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keepsight_trackers.algorithm import Context, Sighting
from keepsight_trackers.algorithms.superpixel.locating import in_place, mark, mean_shift
from keepsight_trackers.algorithms.superpixel.segments import Segments
from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parameters import Parameters, parameter
from keepsight_trackers.parts.filters.response import logistic
from keepsight_trackers.parts.search.drift import DriftChecked
from keepsight_trackers.parts.search.prediction import cautious_prediction
from keepsight_trackers.result import State

# Lengths are in sides of the box. The search region's margin, and the reach of a match:
_USUAL_SEARCH = (0.7, 1.0)
_WIDE_SEARCH = (1.4, 1.5)
_KERNEL_RADIUS = 0.45
_LEAST_STEP = 0.005
_RENEWED_VIEWS = 2
# Only the first view is known to be true, so it outweighs the others together.
_FIRST_VIEW_WEIGHT = np.float32(4)
# Shares of the box that look like the background: under the first an occlusion may end, from the
# second a faint target is hidden, and from the third an incomplete one is partly hidden.
_CLEAR, _TOUCHED, _COVERED = 0.15, 0.25, 0.45
# Unless the box is clear, ending an occlusion takes this much more completeness than beginning it.
_RETURN_MARGIN = 0.25
_SMALLEST_VIEW = 0.7
# The log-odds that the box is on the target.
_ODDS_BIAS, _ODDS_COMPLETENESS = -3.85, 6


@dataclass(frozen=True)
class SuperpixelParameters(Parameters):
    across: int = parameter(6, 3, 10, "Superpixels across the target; more see finer detail.")
    colour_limit: float = parameter(40.0, 1.0, 255.0, "How far in Lab a candidate's mean may be.")
    least_likeness: float = parameter(0.6, 0.05, 0.99, "Higher takes fewer candidates as a match.")
    renew_below: float = parameter(0.85, 0.0, 1.0, "The completeness that renews the model.")
    hidden_below: float = parameter(0.3, 0.0, 0.7, "The completeness that means full occlusion.")


class Superpixel(DriftChecked[SuperpixelParameters]):
    """Matches SLIC superpixels by colour and finds their centre by mean shift, at a fixed size."""

    parameter_type = SuperpixelParameters
    detail = 50
    drift_limit = -1.4

    def __init__(self, parameters: SuperpixelParameters, frame: Frame, box: Box) -> None:
        super().__init__(parameters, frame, box)
        region = Segments.around(frame, box, _USUAL_SEARCH[0], parameters.across)
        inside = self._inside(region, box)
        self._views = [region.picked(inside)]
        self._background = region.picked(~inside)
        self._emerging = False
        """Whether the target is seen after an occlusion, but too little of it to end the search."""

    def track(self, frame: Frame, context: Context) -> Sighting:
        parameters, box = self.parameters, cautious_prediction(context)
        searching, self._emerging = context.unseen > 0 or self._emerging, False
        margin, reach = _WIDE_SEARCH if searching else _USUAL_SEARCH
        region = Segments.around(frame, box, margin, parameters.across)
        model = Segments.joined(self._views)
        like_target, like_background = (
            known.likeness(region, parameters.colour_limit, parameters.least_likeness)
            for known in (model, self._background)
        )

        marked = mark(like_target, model.places, region.places, parameters.least_likeness, reach)
        distinct = like_target.mean(axis=0) * len(like_background) >= like_background.sum(axis=0)
        voting = np.flatnonzero((marked >= 0) & distinct[marked])
        centres = region.places[marked[voting]] - model.places[voting]
        weights = np.where(voting < len(self._views[0].places), _FIRST_VIEW_WEIGHT, np.float32(1))
        centre = mean_shift(centres, weights, _KERNEL_RADIUS, _LEAST_STEP)
        box = box.shifted(*centre * box.side)
        region = region._replace(places=region.places - centre)

        found, explained = in_place(like_target, model.places, region.places, 1 / parameters.across)
        completeness = self._completeness(found)
        inside = self._inside(region, box)
        background = like_background.max(axis=0, initial=0) > like_target.max(axis=0)
        covered = float((background & ~explained)[inside].mean())
        confidence = logistic(_ODDS_COMPLETENESS * completeness + _ODDS_BIAS)
        if self._is_hidden(completeness, covered, searching):
            if completeness < parameters.hidden_below:
                return Sighting(context.predicted, confidence, State.OCCLUDED)
            self._emerging = True
            return Sighting(box, confidence, State.PARTIALLY_OCCLUDED)
        incomplete = completeness < parameters.renew_below
        if incomplete and covered >= _COVERED:
            return Sighting(box, confidence, State.PARTIALLY_OCCLUDED)

        def learn() -> None:
            if incomplete:
                self._views.append(region.picked(inside & ~background))
                del self._views[1:-_RENEWED_VIEWS]
            if not searching:
                self._background = region.picked(~inside)

        return Sighting(box, confidence, learn=learn)

    def correct(self, frame: Frame, box: Box) -> None:
        super().correct(frame, box)
        self._emerging = False

    def _completeness(self, found: NDArray[np.bool_]) -> float:
        """The matched share of the most complete view."""
        sizes = [len(view.places) for view in self._views]
        matched = np.bincount(np.repeat(range(len(sizes)), sizes), found, len(sizes))
        # A view left with few superpixels would be complete almost anywhere.
        return float(max(matched / np.maximum(sizes, _SMALLEST_VIEW * sizes[0])))

    def _is_hidden(self, completeness: float, covered: float, was_hidden: bool) -> bool:
        limit = self.parameters.hidden_below
        if was_hidden:
            return completeness < limit + (_RETURN_MARGIN if covered >= _CLEAR else 0)
        return completeness < limit and covered >= _TOUCHED

    def _inside(self, region: Segments, box: Box) -> NDArray[np.bool_]:
        """The superpixels centred in the box, or else the nearest one."""
        halves = np.maximum(np.array(box[2:]) / box.side, 1 / self.parameters.across) / 2
        outwardness = (np.abs(region.places) / halves).max(axis=1)
        return np.asarray(outwardness <= max(outwardness.min(), 1))
