"""The check that flags a box which has slid off its target."""

import cv2
import numpy as np
import pytest

from keepsight_trackers import Box, Frame, State, create
from keepsight_trackers.evaluation.drawing import Scene, backdrop, figure, paste, path
from keepsight_trackers.parts.search.drift import DriftCheck

CHECKED = ["staple-orb", "amfkcf", "color-pso", "superpixel", "lrrjst"]
START, LATER, EMPTY = Box(40, 90, 44, 56), Box(140, 90, 44, 56), Box(240, 150, 44, 56)


def showing(box, picture=None):
    canvas = backdrop(320, 240)
    paste(canvas, figure() if picture is None else picture, box)
    return Frame.from_array(canvas)


def reading(frame, box):
    return DriftCheck(showing(START), START).read(frame, box, elapsed=10)


def test_the_target_reads_as_usual_wherever_it_is():
    for box in (START, LATER):
        seen = reading(showing(box), box)
        assert seen.contrast == pytest.approx(0.9, abs=0.1)
        assert seen.scene == pytest.approx(0, abs=0.01)


def test_a_box_on_the_empty_scene_is_known_by_the_first_picture():
    seen = reading(showing(LATER), EMPTY)
    assert seen.scene < -1.5
    assert seen.contrast == pytest.approx(0, abs=0.1)


def test_a_box_on_another_object_is_known_by_its_colours():
    assert reading(showing(LATER, figure(3, (200, 60, 30))), LATER).contrast < 0.1


def test_a_bad_moment_is_remembered_until_the_box_is_confirmed():
    check, frame = DriftCheck(showing(START), START), showing(LATER)
    for box in [START] * 20 + [EMPTY] * 2 + [START] * 4:
        check.learn(check.read(showing(START), box, 0.5), 0.5)
    assert check.read(frame, LATER, 0.5).worst < 0.2
    check.confirm(frame, LATER)
    assert check.read(frame, LATER, 0.5).worst > 0.8


def test_a_confirmed_box_is_believed_even_on_something_in_the_first_picture():
    check, frame = DriftCheck(showing(START), START), showing(START)
    assert check.read(frame, EMPTY, 0.1).scene < -1.5
    check.confirm(frame, EMPTY)
    assert check.read(frame, EMPTY, 0.1).scene == 0


@pytest.mark.parametrize("name", CHECKED)
def test_a_target_that_fades_into_the_scene_is_flagged(name):
    boxes = path(START, LATER, 20)
    frames, tracker = list(Scene(boxes).frames()), create(name)
    tracker.init(frames[0], START)
    assert not any(tracker.update(frame).occluded for frame in frames[1:])
    ground = backdrop(320, 240)
    for share in np.linspace(0, 1, 40):
        result = tracker.update((frames[-1] * (1 - share) + ground * share).astype(np.uint8))
    assert result.occluded
    assert result.confidence < 0.2


@pytest.mark.parametrize("name", CHECKED)
def test_a_parked_target_is_not_flagged_as_night_falls(name):
    picture, tracker = next(Scene([LATER]).frames()), create(name)
    tracker.init(picture, LATER, time=0)
    for step in range(1, 60):
        result = tracker.update((picture * (1 - step / 100)).astype(np.uint8), time=step)
        assert result.state.seen
    assert result.state is State.TRACKING


@pytest.mark.parametrize("name", CHECKED)
def test_a_loose_box_on_a_parked_target_is_not_flagged(name):
    picture, tracker = next(Scene([LATER]).frames()), create(name)
    tracker.init(picture, LATER)
    for grain in np.random.default_rng(0).integers(0, 4, (120, *picture.shape), np.uint8):
        assert not tracker.update(cv2.add(picture, grain)).occluded
