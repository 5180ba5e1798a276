"""Draws scenes whose true boxes are known, for the demo and for tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from keepsight_trackers.box import Box
from keepsight_trackers.parts.arrays import Pixels

Colour = tuple[int, int, int]


def backdrop(width: int, height: int, seed: int = 0, tint: Colour = (110, 130, 110)) -> Pixels:
    """A mottled ground, with detail at several scales."""
    random = np.random.default_rng(seed)
    picture = np.full((height, width, 3), tint, np.float32)
    for grain, contrast in ((48, 14), (14, 10), (4, 6)):
        cells = (height // grain + 2, width // grain + 2)
        noise = random.normal(0, contrast, (*cells, 1)) + random.normal(
            0, contrast / 3, (*cells, 3)
        )
        picture += cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)
    return picture.clip(0, 255).astype(np.uint8)


def figure(seed: int = 0, colour: Colour = (40, 50, 200)) -> Pixels:
    """A pattern of discs and bars on `colour`, different for each seed."""
    random = np.random.default_rng(seed)
    picture = np.full((96, 96, 3), colour, np.uint8)
    for index in range(14):
        shade = (np.add(colour, random.uniform(-110, 130)) + random.normal(0, 25, 3)).clip(0, 255)
        x, y, other_x, other_y = random.integers(8, 88, 4).tolist()
        if index % 2:
            cv2.circle(
                picture, (x, y), int(random.integers(6, 15)), shade.tolist(), -1, cv2.LINE_AA
            )
        else:
            cv2.line(picture, (x, y), (other_x, other_y), shade.tolist(), 7, cv2.LINE_AA)
    return picture


def paste(canvas: Pixels, picture: Pixels, box: Box) -> None:
    """Draws `picture` stretched over `box`, which may be fractional or partly outside."""
    fx, fy = box.width / picture.shape[1], box.height / picture.shape[0]
    placing = np.array([[fx, 0, box.x + (fx - 1) / 2], [0, fy, box.y + (fy - 1) / 2]])
    size = (canvas.shape[1], canvas.shape[0])
    cv2.warpAffine(picture, placing, size, canvas, cv2.INTER_LINEAR, cv2.BORDER_TRANSPARENT)


def path(start: Sequence[float], end: Sequence[float], frames: int) -> list[Box]:
    """Boxes that move and grow evenly from `start` to `end`."""
    return [Box(*row) for row in np.linspace(start, end, frames).tolist()]


@dataclass(frozen=True)
class Scene:
    """A figure that follows `boxes`, one per frame, behind any `obstacles`."""

    boxes: Sequence[Box]
    size: tuple[int, int] = (320, 240)
    obstacles: Sequence[Box] = ()
    others: Sequence[tuple[Pixels, Sequence[Box]]] = field(default=(), repr=False)
    """More figures with their paths, drawn in front of the first."""
    seed: int = 0

    def frames(self) -> Iterator[Pixels]:
        ground, target = backdrop(*self.size, self.seed), figure(self.seed)
        wall = backdrop(96, 192, self.seed + 1, tint=(150, 120, 90))
        for index, box in enumerate(self.boxes):
            canvas = ground.copy()
            paste(canvas, target, box)
            for picture, boxes in self.others:
                paste(canvas, picture, boxes[index])
            for obstacle in self.obstacles:
                paste(canvas, wall, obstacle)
            yield canvas

    def visibility(self, index: int) -> float:
        """The share of the first figure that is inside the frame and behind no obstacle."""
        box = self.boxes[index]
        covered = sum(box.shared_area(obstacle) for obstacle in self.obstacles)
        return max(box.shared_area(Box(0, 0, *self.size)) - covered, 0.0) / box.area
