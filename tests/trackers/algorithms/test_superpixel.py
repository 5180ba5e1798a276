"""What is particular to `superpixel`."""

import cv2
import numpy as np
import pytest

from keepsight_trackers import Box, Frame, State, create
from keepsight_trackers.algorithms.superpixel.locating import mark, mean_shift
from keepsight_trackers.algorithms.superpixel.segments import Segments
from keepsight_trackers.evaluation.drawing import Scene, backdrop, figure, paste, path


def flat(colour):
    frame = Frame.from_array(np.full((60, 60, 3), colour, np.uint8))
    return Segments.around(frame, Box(20, 20, 20, 20), 0.5, 3)


def test_a_match_needs_both_a_near_mean_and_a_like_histogram():
    grey, lighter = flat(100), flat(108)
    assert grey.likeness(grey, 40, 0.6) == pytest.approx(1, abs=1e-3)
    assert 0.6 < grey.likeness(lighter, 40, 0.6).min() < 0.99
    assert not grey.likeness(lighter, 5, 0.6).any()
    assert not grey.likeness(lighter, 40, 0.99).any()


def test_the_best_candidate_is_marked_and_nearness_settles_a_tie():
    likeness = np.float32([[0.7, 0.95, 0], [0.9, 0, 0.9], [0, 0, 0]])
    places = np.float32([[0, 0], [0.1, 0], [1, 0]])
    expected = np.float32([[0, 0], [0.9, 0], [0, 0]])
    assert mark(likeness, expected, places, 0.6, 0.5).tolist() == [1, 2, -1]


def test_mean_shift_finds_the_mode_and_not_the_mean():
    random = np.random.default_rng(0)
    points = np.vstack([random.normal((1, -2), 0.1, (80, 2)), random.uniform(-4, 4, (120, 2))])
    mode = mean_shift(points.astype(np.float32), np.ones(200, np.float32), 0.5, 1e-4)
    assert mode == pytest.approx((1, -2), abs=0.04)


def test_the_centre_does_not_slide_toward_the_visible_part():
    scene = Scene(path((60, 90, 60, 60), (109, 90, 60, 60), 21), obstacles=[Box(135, 0, 60, 240)])
    frames, tracker = scene.frames(), create("superpixel")
    tracker.init(next(frames), scene.boxes[0])
    last = [tracker.update(frame) for frame in frames][-1]
    assert last.state is State.PARTIALLY_OCCLUDED
    assert last.box.distance(scene.boxes[-1]) < 8  # The visible part's centre is 17 px off.


@pytest.mark.parametrize(("renew_below", "kept"), [(0.85, True), (0.0, False)])
def test_renewing_the_model_follows_a_change_of_appearance(renew_below, kept):
    boxes = path((60, 80, 50, 50), (120, 100, 50, 50), 40)[:28]
    tracker = create("superpixel", renew_below=renew_below)
    for step, box in enumerate(boxes):
        canvas, share = backdrop(320, 240), step / 100
        paste(canvas, cv2.addWeighted(figure(), 1 - share, figure()[..., ::-1], share, 0), box)
        result = tracker.update(canvas) if step else tracker.init(canvas, box)
    assert (not result.occluded and result.box.iou(boxes[-1]) > 0.5) is kept
