"""Drawn footage for the guide, and a detector that finds its cars by their colour."""

import math

import cv2
import numpy as np

from keepsight_trackers import Box
from keepsight_trackers.evaluation.drawing import backdrop, figure, paste

SIZE = 640, 240
LEAVING_SPEED = 8  # pixels a frame
MIN_AREA = 100  # pixels


class Thing:
    """It sways in a lane of its own until it is told to leave."""

    def __init__(self, home, colour, seed):
        self.home, self.colour = Box(*home), colour
        self.leaves = False
        self._x = self.home.x
        # The plain rim lets its colour give its exact box.
        self._picture = cv2.rectangle(figure(seed, colour), (0, 0), (95, 95), colour, 16)

    def draw(self, canvas, index):
        swaying = self.home.x + 60 * math.sin(index / 30)
        self._x = self._x + LEAVING_SPEED if self.leaves else swaying
        paste(canvas, self._picture, Box(self._x, *self.home[1:]))

    def find(self, pixels):
        """Its box in a picture of any size, or None."""
        mask = cv2.inRange(pixels, np.subtract(self.colour, 45), np.add(self.colour, 45))
        return Box(*cv2.boundingRect(mask)) if cv2.countNonZero(mask) >= MIN_AREA else None


class Yard:
    def __init__(self):
        self.red_car = Thing((440, 20, 64, 40), (30, 30, 220), seed=1)
        self.blue_car = Thing((380, 95, 64, 40), (220, 60, 30), seed=2)
        self.bag = Thing((480, 170, 48, 48), (30, 220, 230), seed=3)
        self._ground = backdrop(*SIZE)

    def draw(self, index):
        canvas = self._ground.copy()
        for thing in (self.red_car, self.blue_car, self.bag):
            thing.draw(canvas, index)
        return canvas

    def predict(self, pixels):
        """The guide's model. It knows nothing of bags."""
        boxes = filter(None, (car.find(pixels) for car in (self.red_car, self.blue_car)))
        return [(x, y, x + width, y + height, 0.95, "car") for x, y, width, height in boxes]
