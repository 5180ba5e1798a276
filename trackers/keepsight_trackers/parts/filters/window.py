"""The region around a target that a correlation filter sees, as a fixed grid of cells."""

import math

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.parts.arrays import Floats, Pixels, Spectrum
from keepsight_trackers.parts.filters.correlation import (
    fast_size,
    gaussian_label,
    hann_window,
    spectrum,
)
from keepsight_trackers.parts.filters.response import Peak
from keepsight_trackers.runtime.snapshot import Stateful

_FEWEST_CELLS = 10


class Window(Stateful):
    """About `cells` squared cells, whatever the box's size and shape, so the cost is fixed."""

    def __init__(self, box: Box, width: float, height: float, cells: int) -> None:
        self.reach = width / box.width, height / box.height
        """The window's width and height, in widths and heights of the box."""
        most = cells**2 // _FEWEST_CELLS
        columns = fast_size(cells * math.sqrt(width / height), _FEWEST_CELLS, most)
        self.shape = fast_size(cells**2 / columns, _FEWEST_CELLS, most), columns

    @property
    def target_cells(self) -> tuple[float, float]:
        """The box's height and width in cells."""
        return self.shape[0] / self.reach[1], self.shape[1] / self.reach[0]

    def label(self, spread: float) -> Spectrum:
        """The wanted response, whose standard deviation is `spread` sides of the box."""
        return gaussian_label(self.shape, spread * math.sqrt(math.prod(self.target_cells)))

    def patch(self, frame: Frame, box: Box, cell: int, *, grey: bool = False) -> Pixels:
        """The window around `box`, at `cell` pixels a cell."""
        rows, columns = self.shape
        return frame.patch(box.grown(*self.reach), (cell * columns, cell * rows), grey=grey)

    def transform(self, features: Floats) -> Spectrum:
        """The spectrum of features that fade toward the window's edge."""
        return spectrum(features * hann_window(self.shape))

    def moved(self, box: Box, peak: Peak) -> Box:
        """Where a response's peak puts the target, if the window lay around `box`."""
        rows, columns = self.target_cells
        return box.shifted(peak.dx * box.width / columns, peak.dy * box.height / rows)
