"""What sentry remembers of how its target looks."""

import math

import cv2
import numpy as np

from keepsight_trackers.algorithms.sentry import tuning
from keepsight_trackers.algorithms.sentry.classifier import IdentityCues
from keepsight_trackers.box import Box
from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.features.histogram import ColourModel
from keepsight_trackers.parts.filters.correlation import blend
from keepsight_trackers.parts.filters.response import clamp
from keepsight_trackers.parts.network.layout import CELLS, KEY_CHANNELS, TEMPLATE_CELLS
from keepsight_trackers.parts.network.reading import Crop, Proposal, Reading
from keepsight_trackers.runtime.snapshot import Stateful

_RECENT = 1
# The gallery's rows: the first view, the running mean, and then later views.
_FIRST, _MEAN, _VIEWS = 0, 1, 2
# Past these limits a cue says nothing more.
_SAME_LIMIT, _VISIBLE_LIMIT, _OVERLAP_LIMIT, _DROP_LIMIT = 7.0, 4.0, 3.0, 0.03
_FIRST_COSINE, _FIRST_PROMINENCE, _LEAST_PROMINENCE = 0.9, 0.15, 0.12
_MOST_TEMPLATE_RATE, _DETECTED_TEMPLATE_RATE = 0.7, 0.3
_COLOUR_BITS, _COLOUR_SIDE = 4, 28
_COLOUR_PLACES = (np.arange(_COLOUR_SIDE, dtype=np.float32) + 0.5) / _COLOUR_SIDE
_OFF_MIDDLE = (np.arange(CELLS, dtype=np.float32) - (CELLS - 1) / 2) ** 2
_MIDDLE_CELLS = -np.add.outer(_OFF_MIDDLE, _OFF_MIDDLE)


class Appearance(Stateful):
    def __init__(self, crop: Crop) -> None:
        self.templates = np.zeros((2, TEMPLATE_CELLS**2, KEY_CHANNELS), np.float32)
        """The first view and a recent one, as the network takes them."""
        reading = Reading(crop, None, self.templates)
        self.templates[:] = reading.template(crop.box)
        self._slow_template = self.templates[_RECENT].copy()
        self._detected_template = self.templates[_FIRST].copy()
        """Is learned only from clear detections, so a track that strays does not spoil it."""
        self.colours = ColourModel(_COLOUR_BITS)
        """Only guides the search."""
        self._learn_colours(crop, crop.box, 1.0)
        self._gallery = np.tile(reading.embedding(crop.box), (_VIEWS + tuning.VIEWS, 1))
        self._views_kept = 0
        self._usual_cosine, self._prominence = _FIRST_COSINE, _FIRST_PROMINENCE
        self._seconds_since_view = 0.0

    def cues(self, proposal: Proposal, embedding: Floats, foreground: float | None) -> IdentityCues:
        cosines = (self._gallery @ embedding).tolist()
        best = max(cosines)
        return IdentityCues(
            clamp(proposal.same, -_SAME_LIMIT, _SAME_LIMIT),
            clamp(proposal.visible, -_VISIBLE_LIMIT, _VISIBLE_LIMIT),
            clamp(proposal.overlap, -_OVERLAP_LIMIT, _OVERLAP_LIMIT),
            cosines[_FIRST],
            best,
            min(best - self._usual_cosine, _DROP_LIMIT),
            0.0 if foreground is None else min(foreground / self._prominence - 1, 0.0),
        )

    def odds_in(self, crop: Crop) -> float:
        """That the object in the crop's own box is the target."""
        templates = np.stack((self._detected_template, self.templates[_RECENT]))
        return Reading(crop, None, templates).proposal(_MIDDLE_CELLS).same

    def learn_detected(self, crop: Crop) -> None:
        template = Reading(crop, None, self.templates).template(crop.box)
        blend(self._detected_template, template, _DETECTED_TEMPLATE_RATE)

    def learn(
        self, reading: Reading, box: Box, embedding: Floats, seconds: float, lasting: bool = True
    ) -> None:
        """The sighting counts as `seconds` of certain ones. Unless `lasting`, it soon fades."""
        rate = min(tuning.TEMPLATE_RATE * seconds, _MOST_TEMPLATE_RATE)
        template = reading.template(box)
        blend(self.templates[_RECENT], template, rate)
        if not lasting:
            return
        blend(self._slow_template, template, min(tuning.SLOW_TEMPLATE_RATE * seconds, 1))
        mean = self._gallery[_MEAN]
        blend(mean, embedding, min(tuning.MEAN_RATE * seconds, 1))
        mean /= math.sqrt(mean @ mean)
        if (foreground := reading.foreground_share(box)) is not None:
            wanted = max(tuning.PROMINENT_SHARE * foreground, _LEAST_PROMINENCE)
            rate = min(tuning.PROMINENCE_RATE * seconds, 1)
            self._prominence += rate * (wanted - self._prominence)
        self._seconds_since_view += seconds
        if self._seconds_since_view > tuning.VIEW_SECONDS:
            self._keep_view(reading.crop, box, embedding)

    def roll_back(self, share: float) -> None:
        """Called when the target is lost: its last views may show what was covering it."""
        blend(self.templates[_RECENT], self._slow_template, share)

    def get_used_to(self, cosine: float, seconds: float) -> None:
        """A change of look that lasts becomes the usual, and is then learned."""
        rate = min(tuning.USUAL_COSINE_RATE * seconds, 1)
        self._usual_cosine += rate * (cosine - self._usual_cosine)

    def start_over(self, reading: Reading, box: Box) -> None:
        """Called when the caller shows the target where it was not thought to be.

        What has been learned may be of another object, so only views that are like this one stay.
        """
        self.templates[_RECENT] = self._slow_template[:] = reading.template(box)
        embedding = reading.embedding(box)
        unlike = self._gallery @ embedding < tuning.SAME_OBJECT_COSINE
        if unlike[_FIRST]:
            self.templates[_FIRST] = self.templates[_RECENT]
        self._gallery[unlike] = self._gallery[_MEAN] = embedding
        self._usual_cosine, self._prominence = _FIRST_COSINE, _FIRST_PROMINENCE
        self._learn_colours(reading.crop, box, 1.0 if unlike[_FIRST] else tuning.COLOURS_PER_VIEW)

    def _keep_view(self, crop: Crop, box: Box, embedding: Floats) -> None:
        self._seconds_since_view = 0.0
        self._learn_colours(crop, box, tuning.COLOURS_PER_VIEW)
        if (self._gallery @ embedding).max() < tuning.NEW_VIEW_COSINE:
            self._gallery[_VIEWS + self._views_kept % tuning.VIEWS] = embedding
            self._views_kept += 1

    def _learn_colours(self, crop: Crop, box: Box, rate: float) -> None:
        place = crop.inward(box)
        across, down = (
            np.maximum(1 - ((_COLOUR_PLACES - centre) * 2 / side) ** 2, 0)
            for centre, side in zip(place.centre, place[2:], strict=True)
        )
        inside = np.outer(down, across)
        pixels = np.asarray(cv2.resize(crop.pixels, inside.shape), np.uint8)
        self.colours.learn(self.colours.bins(pixels), inside, np.float32(1) * (inside == 0), rate)
