"""What sets kcf, amfkcf, staple and staple-orb apart, beyond the contract that all keep."""

import math

import numpy as np
import pytest

from keepsight_trackers import Box, Frame, State, create
from keepsight_trackers.evaluation.drawing import Scene, backdrop, figure, paste, path
from keepsight_trackers.parts.filters.complementary import ComplementaryLearners, LearnerParameters
from keepsight_trackers.parts.filters.scale import ScaleFilter
from keepsight_trackers.parts.filters.window import Window

AWAY = Box(-500, -500, 44, 56)


def follow(name, scene, **parameters):
    first, *rest = scene.frames()
    tracker = create(name, **parameters)
    return [tracker.init(first, scene.boxes[0]), *map(tracker.update, rest)]


@pytest.mark.parametrize("size", [(4, 56), (500, 10), (1, 4000), (7680, 4320), (1, 1)])
def test_a_window_costs_the_same_for_any_box(size):
    box = Box(0, 0, *size)
    assert math.prod(Window(box, *box.grown(2.5)[2:], cells=30).shape) == pytest.approx(
        900, rel=0.3
    )


def test_the_colour_response_is_the_share_of_the_box_that_the_object_fills():
    def square_at(x):
        pixels = np.full((200, 200, 3), 100, np.uint8)
        pixels[84:116, x : x + 32] = (0, 0, 255)
        return Frame.from_array(pixels)

    box = Box(84, 84, 32, 32)
    learners = ComplementaryLearners(LearnerParameters(), square_at(84), box)
    responses = learners.respond(square_at(92), box)
    # A cell is 2 pixels, and no shift is column 16.
    assert responses.colour[16, [12, 16, 20]] == pytest.approx([0.5, 0.75, 1], abs=0.05)
    assert learners.locate(responses, colour_weight=1).distance(box.shifted(8, 0)) < 0.5


def test_the_scale_filter_keeps_up_with_a_target_that_doubles():
    scene = Scene(path((140, 95, 40, 50), (120, 70, 80, 100), 30))
    first, *rest = map(Frame.from_array, scene.frames())
    box = scene.boxes[0]
    scale = ScaleFilter(first, box)
    for frame in rest:
        box = box.grown(scale.follow(frame, box, rate=0.1))
    assert box.side == pytest.approx(scene.boxes[-1].side, rel=0.06)


@pytest.mark.parametrize("name", ["kcf", "staple"])
def test_a_baseline_with_no_occlusion_share_never_pauses(name):
    scene = Scene(path((60, 90, 44, 56), (80, 90, 44, 56), 10) + [AWAY] * 2)
    assert follow(name, scene)[-1].occluded
    assert not follow(name, scene, occlusion_share=0)[-1].occluded


@pytest.mark.parametrize(
    ("name", "colour_weight"), [("amfkcf", 1.0), ("amfkcf", 0.0), ("staple", 1.0)]
)
def test_each_cue_tracks_alone(name, colour_weight):
    scene = Scene(path((60, 90, 44, 56), (100, 110, 44, 56), 15))
    assert follow(name, scene, colour_weight=colour_weight)[-1].box.iou(scene.boxes[-1]) > 0.6


def test_amfkcf_carries_a_hidden_target_on_at_its_velocity():
    boxes = path((30, 60, 44, 56), (186, 138, 44, 56), 40)
    results = follow("amfkcf", Scene(boxes[:20] + [AWAY] * 16 + boxes[36:]))
    assert all(result.state is State.OCCLUDED for result in results[20:36])
    assert results[35].box.distance(boxes[35]) < 8
    assert results[-1].state is State.TRACKING


def test_amfkcf_does_not_take_a_correction_for_speed():
    still, moved = Box(40, 90, 44, 56), Box(200, 90, 44, 56)
    frames = list(Scene([still, still.shifted(1, 0), moved, moved.shifted(1, 0), AWAY]).frames())
    tracker = create("amfkcf")
    tracker.init(frames[0], still)
    tracker.update(frames[1])
    tracker.update(frames[2])
    tracker.correct(frames[2], moved)
    tracker.update(frames[3])
    assert tracker.update(frames[4]).box.distance(moved) < 5


def test_only_the_points_find_a_target_that_returns_far_away():
    there = path((530, 330, 50, 60), (540, 330, 50, 60), 25)
    scene = Scene(path((40, 40, 50, 60), (52, 40, 50, 60), 14) + [AWAY] * 16 + there, (640, 420))
    results = follow("staple-orb", scene)
    assert all(result.occluded for result in results[14:30])
    assert not results[-1].occluded
    assert results[-1].box.iou(there[-1]) > 0.7
    assert follow("staple", scene)[-1].box.iou(there[-1]) == 0


@pytest.mark.parametrize("name", ["staple-orb", "amfkcf"])
def test_a_long_occlusion_is_not_learned(name):
    boxes = path((130, 90, 44, 56), (131, 90, 44, 56), 12)
    frames = list(Scene(boxes).frames())
    tracker = create(name)
    tracker.init(frames[0], boxes[0])
    for frame in frames[1:]:
        tracker.update(frame)
    cover = backdrop(321, 240, seed=5, tint=(150, 120, 90))
    assert all(tracker.update(cover[:, index % 2 :][:, :320]).occluded for index in range(60))
    back = tracker.update(frames[-1])
    assert back.state is State.TRACKING
    assert back.box.iou(boxes[-1]) > 0.8


def test_the_points_can_size_the_box_on_ordinary_frames():
    scene = Scene(path((130, 90, 50, 60), (120, 78, 70, 84), 35))
    plain, sized = (follow("staple-orb", scene, point_size_weight=w)[-1].box for w in (0, 1))
    assert sized != plain
    assert sized.iou(scene.boxes[-1]) > 0.75


def test_staple_orb_keeps_a_target_that_suddenly_shows_another_side():
    turned = figure()[::-1].copy()
    boxes = path((60, 90, 44, 56), (98, 90, 44, 56), 20) + path(
        (98, 90, 44, 56), (98, 160, 44, 56), 36
    )
    scene = Scene(boxes[:20] + [AWAY] * 36, others=[(turned, [AWAY] * 20 + boxes[20:])])
    results = follow("staple-orb", scene)
    assert results[21].occluded
    assert not results[-1].occluded
    assert results[-1].box.iou(boxes[-1]) > 0.5


def test_amfkcf_is_not_held_by_a_ground_that_is_busier_than_its_target():
    squares = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    ground = squares.repeat(8, axis=0).repeat(8, axis=1)
    boxes, tracker = path((60, 90, 16, 60), (140, 90, 16, 60), 60), create("amfkcf")
    for index, box in enumerate(boxes):
        canvas = ground.copy()
        paste(canvas, figure() // 4 + 100, box)
        result = tracker.update(canvas) if index else tracker.init(canvas, box)
    assert result.box.iou(boxes[-1]) > 0.6


def test_amfkcf_finds_a_target_that_turned_while_hidden():
    boxes = path((20, 90, 36, 44), (115, 90, 36, 44), 20)
    waiting = path(boxes[-1].shifted(0, 85), boxes[-1].shifted(0, 90), 40)
    last = follow("amfkcf", Scene(boxes + [AWAY] * 20 + waiting))[-1]
    assert not last.occluded
    assert last.box.iou(waiting[-1]) > 0.7
