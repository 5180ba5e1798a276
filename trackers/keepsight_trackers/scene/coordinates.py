"""Targets keep their first frame's coordinates, so a new resolution changes nothing for them."""

from dataclasses import dataclass, replace

from keepsight_trackers.box import Box
from keepsight_trackers.frame import Frame
from keepsight_trackers.result import Result
from keepsight_trackers.runtime.snapshot import Stateful

Size = tuple[int, int]


@dataclass
class Coordinates(Stateful):
    """Converts between the pixels of the caller's latest picture and the targets' own."""

    inner: Size
    outer: Size

    def view(self, picture: Frame) -> Frame:
        """Takes `picture` as the latest, and returns it under the targets' coordinates."""
        self.outer = picture.width, picture.height
        return picture if self.outer == self.inner else picture.resized(*self.inner)

    def inward(self, box: Box, size: Size | None = None) -> Box:
        """`size` is that of the picture that the box lies on, if not the latest."""
        width, height = size or self.outer
        return box.rescaled(self.inner[0] / width, self.inner[1] / height)

    def outward(self, result: Result) -> Result:
        if self.outer == self.inner:
            return result
        return replace(result, box=self.outward_box(result.box))

    def outward_box(self, box: Box) -> Box:
        return box.rescaled(self.outer[0] / self.inner[0], self.outer[1] / self.inner[1])
