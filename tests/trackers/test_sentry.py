"""What sentry promises beyond the common contract, on drawn scenes."""

import cv2
import numpy as np
import pytest

from keepsight_trackers import Box, State, TargetGroup, create
from keepsight_trackers.drawing import Scene, backdrop, figure, paste, path


def noisy(frames):
    random = np.random.default_rng(0)
    return [cv2.add(frame, random.integers(0, 5, frame.shape, np.uint8)) for frame in frames]


def follow(frames, box, fps=30, **parameters):
    tracker = create("sentry", **parameters)
    results = [tracker.init(frames[0], box, time=0)]
    return results + [tracker.update(f, time=i / fps) for i, f in enumerate(frames) if i]


def test_a_parked_target_stays_certain_while_others_walk_past():
    parked = Box(140, 90, 50, 40)
    walker = path((0, 70, 24, 70), (300, 70, 24, 70), 150)
    scene = Scene([parked] * 150, others=[(figure(5, (190, 120, 40)), walker)])
    results = follow(noisy(scene.frames()), parked)
    assert min(result.box.iou(parked) for result in results) > 0.6
    assert all(
        r.state is State.TRACKING and r.confidence > 0.7 for r in results[:40] + results[-30:]
    )


def test_a_target_added_long_after_it_parked_is_not_taken_for_scenery():
    parked, walker = Box(200, 150, 50, 40), path((10, 30, 30, 50), (250, 30, 30, 50), 90)
    frames = noisy(Scene(walker, others=[(figure(5, (190, 120, 40)), [parked] * 90)]).frames())
    group = TargetGroup()
    group.add("walker", frames[0], walker[0])
    for index, frame in enumerate(frames[1:], 1):
        results = group.update(frame)
        if index == 50:
            group.add("parked", frame, parked)
    assert results["parked"].state is State.TRACKING
    assert results["parked"].confidence > 0.7
    assert results["parked"].box.iou(parked) > 0.8


def test_reports_a_half_covered_target_whole():
    boxes = path((40, 90, 40, 60), (200, 90, 40, 60), 60)
    results = follow(list(Scene(boxes, obstacles=[Box(130, 122, 190, 60)]).frames()), boxes[0])
    assert {result.state for result in results[:15]} == {State.TRACKING}
    assert results[45].state is State.PARTIALLY_OCCLUDED
    assert results[45].box.iou(boxes[45]) > 0.7


@pytest.mark.parametrize("pan", [0, 6], ids=["fixed", "swaying"])
@pytest.mark.parametrize("colour", [(190, 120, 40), (60, 70, 170)], ids=["unlike", "like"])
def test_does_not_swap_a_target_that_left_for_a_passer_by(colour, pan):
    boxes = path((200, 90, 36, 60), (340, 90, 36, 60), 20) + [Box(400, 90, 36, 60)] * 200
    passer = [Box(400, 0, 36, 60)] * 30 + path((330, 96, 36, 60), (60, 96, 36, 60), 190)
    frames = noisy(Scene(boxes, others=[(figure(7, colour), passer)]).frames())
    frames = [np.roll(f, round(pan * np.sin(i / 2)), axis=0) for i, f in enumerate(frames)]
    results = follow(frames, boxes[0], fps=15)
    assert all(result.occluded for result in results[21:])


def test_finds_a_target_that_returns_far_away_in_a_large_picture():
    away = [Box(-200, 0, 40, 60)] * 30
    boxes = path((100, 80, 40, 60), (140, 80, 40, 60), 12) + away
    boxes += path((1100, 560, 40, 60), (1000, 560, 40, 60), 45)
    results = follow(list(Scene(boxes, size=(1280, 720)).frames()), boxes[0], fps=15)
    assert all(result.occluded for result in results[15:42])
    assert not results[-1].occluded
    assert results[-1].box.iou(boxes[-1]) > 0.6


def test_follows_a_camera_jerk_of_several_target_widths():
    world = backdrop(900, 400)
    paste(world, figure(), Box(400, 180, 24, 30))
    lefts = [200, 202, 204, 206, 270, 272, 274]
    results = follow([world[50:350, left : left + 480] for left in lefts], (200, 130, 24, 30))
    for result, left in zip(results, lefts, strict=True):
        assert result.box.iou(Box(400 - left, 130, 24, 30)) > 0.7


def test_predicts_by_capture_time_when_frames_are_dropped():
    boxes = path((10, 90, 30, 50), (280, 90, 30, 50), 91)
    frames = list(Scene(boxes).frames())
    tracker = create("sentry")
    tracker.init(frames[0], boxes[0], time=0)
    for index in [*range(1, 20), 45, 51, 57, 63, 90]:
        result = tracker.update(frames[index], time=index / 30)
        assert result.box.iou(boxes[index]) > 0.7


@pytest.mark.parametrize("behind", [(40, 50, 200), (190, 120, 40)], ids=["twins", "unlike"])
def test_two_targets_that_cross_do_not_end_on_one(behind):
    first = path((30, 90, 36, 60), (250, 90, 36, 60), 70)
    second = path((250, 92, 36, 60), (30, 92, 36, 60), 70)
    frames = noisy(Scene(first, others=[(figure(0, behind), second)]).frames())
    group = TargetGroup()
    group.add("first", frames[0], first[0])
    group.add("second", frames[0], second[0])
    *_, results = map(group.update, frames[1:])
    assert results["first"].box.iou(first[-1]) > 0.6
    assert results["second"].box.iou(second[-1]) > 0.6
    assert not results["first"].occluded and not results["second"].occluded


def test_a_target_drawn_half_outside_the_picture_is_seen():
    box = Box(-30, 90, 60, 50)
    results = follow(noisy(Scene([box] * 40).frames()), box)
    assert all(result.state is State.TRACKING for result in results)
