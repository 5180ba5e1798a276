"""What sentry remembers of how its target looks."""

import numpy as np

from keepsight_trackers.algorithms.sentry import tuning
from keepsight_trackers.algorithms.sentry.classifier import IdentityCues
from keepsight_trackers.box import Box
from keepsight_trackers.parts.arrays import Floats
from keepsight_trackers.parts.filters.response import clamp
from keepsight_trackers.parts.filters.running_mean import blend, blend_direction
from keepsight_trackers.parts.filters.thumbnail import Thumbnail
from keepsight_trackers.parts.network.layout import CELLS, KEY_CHANNELS, TEMPLATE_CELLS
from keepsight_trackers.parts.network.reading import Crop, Proposal, Reading
from keepsight_trackers.runtime.snapshot import Stateful

_FIRST, _RECENT = 0, 1
# Past these limits a cue says nothing more.
_SAME_LIMIT, _OVERLAP_LIMIT = 7.0, 3.0
_OFF_MIDDLE = (np.arange(CELLS, dtype=np.float32) - (CELLS - 1) / 2) ** 2
_MIDDLE_CELLS = -np.add.outer(_OFF_MIDDLE, _OFF_MIDDLE)


class Appearance(Stateful):
    def __init__(self, crop: Crop, colour_weight: float) -> None:
        self.templates = np.zeros((2, TEMPLATE_CELLS**2, KEY_CHANNELS), np.float32)
        """The first view and a running mean of the recent ones, as the network takes them."""
        reading = Reading(crop, None, self.templates)
        self.templates[:] = reading.template(crop.box)
        self._embeddings = np.tile(reading.embedding(crop.box), (2, 1))
        self._detected_template = self.templates[_FIRST].copy()
        """Is learned only from clear detections, so a track that strays does not spoil it."""
        self.thumbnail = Thumbnail(tuning.MOST_CHROMA * colour_weight)
        self.thumbnail.learn(crop.frame, crop.box, 1.0)

    def cues(self, proposal: Proposal, embedding: Floats) -> IdentityCues:
        first, recent = (self._embeddings @ embedding).tolist()
        return IdentityCues(
            clamp(proposal.same, -_SAME_LIMIT, _SAME_LIMIT),
            clamp(proposal.overlap, -_OVERLAP_LIMIT, _OVERLAP_LIMIT),
            first,
            max(first, recent),
        )

    def odds_in(self, crop: Crop) -> float:
        """That the object in the crop's own box is the target."""
        templates = np.stack((self._detected_template, self.templates[_RECENT]))
        return Reading(crop, None, templates).proposal(_MIDDLE_CELLS).same

    def learn_detected(self, crop: Crop) -> None:
        template = Reading(crop, None, self.templates).template(crop.box)
        blend(self._detected_template, template, tuning.DETECTED_TEMPLATE_SHARE)

    def learn(self, reading: Reading, box: Box, embedding: Floats, seconds: float) -> None:
        """The sighting counts as `seconds` of certain ones."""
        share = min(tuning.MEMORY_RATE * seconds, 1)
        blend(self.templates[_RECENT], reading.template(box), share)
        blend_direction(self._embeddings[_RECENT], embedding, share)
        self.thumbnail.learn(reading.crop.frame, box, share)

    def start_over(self, reading: Reading, box: Box) -> None:
        """Called when the caller shows the target where it was not thought to be.

        What has been learned may be of another object, so the first view stays only if it is alike.
        """
        embedding = reading.embedding(box)
        alike = self._embeddings[_FIRST] @ embedding > tuning.SAME_OBJECT_COSINE
        renewed = slice(_RECENT if alike else _FIRST, None)
        self.templates[renewed], self._embeddings[renewed] = reading.template(box), embedding
        self.thumbnail.learn(reading.crop.frame, box, 1.0)

    def forget_recent(self) -> None:
        self.templates[_RECENT] = self.templates[_FIRST]
        self._embeddings[_RECENT] = self._embeddings[_FIRST]
