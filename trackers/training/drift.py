"""The errors that a tracker's box carries from one frame to the next.

A tracker cuts its crop around such a box, and learns its recent template under it. A network that
has only met exact boxes copies the error, which then grows with every frame.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from keepsight_trackers.box import Box
from keepsight_trackers.parts.arrays import Doubles

_SHARES = {"none": 0.4, "loose": 0.25, "cut": 0.21, "swollen": 0.14}
_LOOSE_EDGE = 0.08
_CUT, _SWELLING = (0.12, 0.65), (0.1, 0.6)
_WALLED_SHARE = 0.75


class Drift(NamedTuple):
    margins: Doubles
    """How far the left, top, right and bottom edges lie too far out, in shares of the box."""
    walled_edge: int | None = None
    """The edge beyond which something hides the rest of the object."""

    @classmethod
    def drawn(cls, random: Generator) -> Drift:
        kind = random.choice(list(_SHARES), p=list(_SHARES.values()))
        margins, edge = np.zeros(4), int(random.integers(4))
        if kind == "loose":
            margins = random.normal(0, _LOOSE_EDGE, 4) + random.normal(0, _LOOSE_EDGE / 2)
        elif kind == "swollen":
            margins = random.uniform(*_SWELLING) * random.random(4) ** 2
            margins[edge] = random.uniform(*_SWELLING)
        elif kind == "cut":
            margins[edge] = -random.uniform(*_CUT)
            return cls(margins, edge if random.random() < _WALLED_SHARE else None)
        return cls(margins.clip(min=-0.3))

    def applied(self, box: Box) -> Box:
        left, top, right, bottom = (self.margins * np.tile(box[2:], 2)).tolist()
        return Box(box.x - left, box.y - top, box.width + left + right, box.height + top + bottom)


NO_DRIFT = Drift(np.zeros(4))
