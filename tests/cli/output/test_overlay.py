from dataclasses import replace
from itertools import combinations

import numpy as np

from keepsight_cli.output.labels import LabelLayout, Rectangle
from keepsight_cli.output.overlay import Overlay
from keepsight_client import Box, Origin, State, Target


def test_labels_of_boxes_in_a_huddle_stay_apart_and_in_the_picture():
    layout = LabelLayout(200, 150)

    places = [layout.place(40, 14, Rectangle(170 + n, n, 195 + n, 60 + n)) for n in range(4)]

    assert all(p.left >= 0 and p.right <= 200 and p.top >= 0 and p.bottom <= 150 for p in places)
    for a, b in combinations(places, 2):
        assert a.right <= b.left or b.right <= a.left or a.bottom <= b.top or b.bottom <= a.top


def test_each_identity_keeps_a_colour_of_its_own():
    overlay = Overlay()
    crowd = [
        Target(f"auto-{n}", Box(30 * n, 40, 20, 40), 1, State.TRACKING, False, 0, 0)
        for n in range(20)
    ]

    def colours(targets):
        picture = np.zeros((120, 640, 3), np.uint8)
        overlay.draw(picture, [replace(each, origin=Origin.DETECTOR) for each in targets], (1, 1))
        return [tuple(picture[60, 30 * n]) for n in range(20)]

    first = colours(crowd)

    assert len(set(first)) == 20
    assert colours(crowd[:4:-1])[5:] == first[5:]
