"""What every registered tracker must do, on drawn scenes."""

import math
from functools import cache

import cv2
import numpy as np
import pytest

from keepsight_trackers import Box, State, Tracker, create, describe_trackers, tracker_names
from keepsight_trackers.evaluation.drawing import Scene, path

FIXED_SIZE = {"kcf", "superpixel"}
BASELINES = {"kcf", "staple"}

SCENES = {
    "walk": Scene(path((40, 70, 40, 56), (110, 100, 40, 56), 30)),
    "approach": Scene(path((130, 90, 40, 50), (125, 80, 60, 75), 40)),
    "wall": Scene(path((30, 90, 36, 52), (250, 96, 36, 52), 66), obstacles=[Box(130, 0, 66, 240)]),
    "exit": Scene(path((220, 90, 36, 52), (380, 90, 36, 52), 45)),
}


@pytest.fixture(params=tracker_names())
def name(request):
    return request.param


@cache
def footage(scene):
    return list(SCENES[scene].frames()), SCENES[scene].boxes


def follow(name, frames, first_box):
    tracker = create(name)
    return [tracker.init(frames[0], first_box), *map(tracker.update, frames[1:])]


def overlaps(results, boxes):
    return [result.box.iou(box) for result, box in zip(results, boxes, strict=True)]


def grey(frame):
    return cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY)


def assert_sane(result, width=320, height=240):
    assert all(type(value) is float and math.isfinite(value) for value in result.box)
    assert 0 < result.box.width <= width and 0 < result.box.height <= height
    assert 0 <= result.confidence <= 1


@pytest.mark.parametrize("convert", [np.asarray, grey], ids=["colour", "grey"])
def test_follows_a_translation_with_confidence(name, convert):
    frames, boxes = footage("walk")
    results = follow(name, [convert(frame) for frame in frames], boxes[0])
    assert min(overlaps(results, boxes)) > 0.55
    assert not any(result.occluded for result in results)
    assert np.mean([result.confidence for result in results]) > 0.5


def test_follows_a_change_of_scale(name):
    frames, boxes = footage("approach")
    last = follow(name, frames, boxes[0])[-1].box
    if name in FIXED_SIZE:
        assert last[2:] == pytest.approx(boxes[0][2:])
        assert last.distance(boxes[-1]) < 15
    else:
        assert last.iou(boxes[-1]) > 0.65


def test_flags_a_full_occlusion_and_finds_the_target_again(name):
    frames, boxes = footage("wall")
    results = follow(name, frames, boxes[0])
    hidden = [result for i, result in enumerate(results) if SCENES["wall"].visibility(i) < 0.05]
    assert np.mean([result.occluded for result in hidden]) > 0.7
    assert np.mean([result.confidence for result in hidden]) <= 0.5
    if name not in BASELINES:
        assert not results[-1].occluded
        assert results[-1].box.iou(boxes[-1]) > 0.5


def test_flags_a_target_that_has_left_the_frame(name):
    frames, boxes = footage("exit")
    results = follow(name, frames, boxes[0])
    assert all(result.occluded for result in results[-8:])
    assert results[-1].last_seen < 36 / 30
    if name not in BASELINES:
        assert results[-1].state is State.OUT_OF_VIEW


@pytest.mark.parametrize("shade", [0, 255])
def test_waits_out_minutes_of_blank_frames(name, shade):
    frames, boxes = footage("walk")
    tracker = create(name, lost_timeout=600)
    tracker.init(frames[0], boxes[0], time=0)
    for index in range(1, 5):
        tracker.update(frames[index], time=index / 30)
    for second in range(1, 180):
        result = tracker.update(np.full_like(frames[0], shade), time=second)
        assert result.occluded
        assert_sane(result)
    for index in range(5, 20):
        result = tracker.update(frames[index], time=180 + index / 30)
    assert not result.occluded
    assert result.box.iou(boxes[19]) > 0.5


def test_holds_still_on_frozen_frames_and_moves_on_afterwards(name):
    frames, boxes = footage("walk")
    results = follow(name, frames[:5] + [frames[4]] * 300 + frames[5:15], boxes[0])
    assert results[304].box.iou(boxes[4]) > 0.55
    assert results[-1].box.iou(boxes[14]) > 0.55
    assert not results[-1].occluded


def test_keeps_the_target_when_the_camera_switches_to_infrared(name):
    frames, boxes = footage("walk")
    results = follow(name, frames[:12] + [grey(frame) for frame in frames[12:]], boxes[0])
    assert results[-1].box.iou(boxes[-1]) > 0.5
    assert not results[-1].occluded


def test_boxes_follow_a_change_of_resolution(name):
    frames, boxes = footage("walk")
    larger = [cv2.resize(frame, (640, 360)) for frame in frames[12:]]
    results = follow(name, frames[:12] + larger, boxes[0])
    assert results[-1].box.iou(boxes[-1].rescaled(2, 1.5)) > 0.55


@pytest.mark.parametrize(
    "box",
    [
        (40.3, 70.7, 39.6, 55.2),
        (-20, -20, 50, 50),
        (60, 70, 4, 56),
        (10, 90, 500, 10),
        (0, 0, 640, 240),
        np.array([40, 70, 40, 56], np.float32),
        tuple(np.array([40, 70, 40, 56], np.uint8)),
    ],
    ids=["fractional", "partly-outside", "thin", "long", "whole-frame", "float32", "uint8"],
)
def test_an_odd_box_stays_on_a_still_scene(name, box):
    scene = np.hstack([footage("walk")[0][0], footage("exit")[0][0][::-1]])
    noise = np.random.default_rng(0).integers(0, 3, (5, *scene.shape), np.uint8)
    results = follow(name, [cv2.add(scene, grain) for grain in noise], box)
    for result in results:
        assert_sane(result, 640, 240)
    assert results[-1].box.iou(Box(*map(float, box))) > 0.4


def test_instances_share_nothing_and_a_snapshot_holds_everything(name):
    frames, boxes = footage("wall")
    frames = frames[10:56]
    expected = follow(name, frames, boxes[10])
    tracker, bystander = create(name), create(name)
    results = [tracker.init(frames[0], boxes[10])]
    bystander.init(frames[0], (200, 20, 50, 30))
    for index, frame in enumerate(frames[1:]):
        if index % 6 == 0:
            bystander.update(frame)
            tracker = Tracker.restore(tracker.snapshot())
        results.append(tracker.update(frame))
    assert results == expected
    assert len(tracker.snapshot()) < 3_000_000


def test_a_correction_revives_a_lost_target(name):
    frames, boxes = footage("walk")
    tracker = create(name)
    tracker.init(frames[0], boxes[0], time=0)
    for second in range(1, 6):
        lost = tracker.update(np.zeros_like(frames[0]), time=second)
    tracker.update(frames[24], time=6)
    corrected = tracker.correct(frames[24], boxes[24])
    results = [tracker.update(frames[i], time=6 + (i - 24) / 30) for i in range(25, 30)]
    assert lost.state is State.LOST
    assert (corrected.box, corrected.state) == (boxes[24], State.TRACKING)
    assert not results[-1].occluded
    assert results[-1].box.iou(boxes[29]) > 0.55


@pytest.mark.parametrize("end", ["minimum", "maximum"])
def test_runs_with_every_parameter_at_its_bound(name, end):
    (info,) = (info for info in describe_trackers() if info.name == name)
    frames, boxes = footage("walk")
    tracker = create(name, **{entry.name: getattr(entry, end) for entry in info.parameters})
    tracker.init(frames[0], boxes[0])
    for frame in frames[1:3]:
        assert_sane(tracker.update(frame))
    assert all(entry.minimum <= entry.default <= entry.maximum for entry in info.parameters)
