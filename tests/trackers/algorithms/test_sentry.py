"""What sentry promises beyond the common contract, on drawn scenes."""

import itertools

import cv2
import numpy as np
import pytest

from keepsight_trackers import Box, Frame, State, TargetGroup, TrackerError, create
from keepsight_trackers.evaluation.drawing import Scene, backdrop, figure, paste, path
from keepsight_trackers.parts.network.runner import Network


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


def changes(results):
    return sum(before.state is not after.state for before, after in itertools.pairwise(results))


def test_the_box_follows_a_change_of_shape():
    boxes = path((120, 80, 36, 72), (110, 95, 72, 44), 75)
    results = follow(noisy(Scene(boxes).frames()), boxes[0])
    assert results[-1].box.width > 1.25 * results[-1].box.height
    assert results[-1].box.iou(boxes[-1]) > 0.7


def test_a_motionless_object_keeps_its_box_and_its_state_as_the_light_drifts():
    box = Box(140, 90, 50, 40)
    (picture,) = Scene([box]).frames()
    frames = noisy(cv2.convertScaleAbs(picture, alpha=1 - i / 1200) for i in range(600))
    results = follow(frames, box.grown(1.3), fps=5)
    assert results[-1].box.iou(box.grown(1.3)) > 0.95
    assert changes(results) == 0


def test_states_do_not_flicker_as_a_still_target_is_slowly_covered():
    box, cover = Box(140, 90, 50, 60), path((200, 60, 90, 120), (130, 60, 90, 120), 90)
    scene = Scene([box] * 90, others=[(backdrop(96, 96, 3, (150, 120, 90)), cover)])
    results = follow(noisy(scene.frames()), box)
    assert results[-1].occluded
    assert changes(results) <= 2


@pytest.mark.parametrize("walked", [0, 15], ids=["boxed-while-parked", "stopped"])
def test_a_target_that_stood_for_minutes_is_followed_when_it_moves(walked):
    stop = Box(100, 90, 36, 60)
    boxes = path((40, 90, 36, 60), stop, walked) + [stop] * 600 + path(stop, (250, 110, 36, 60), 30)
    results = follow(noisy(Scene(boxes).frames()), boxes[0], fps=5)
    assert all(r.box.iou(box) > 0.6 for r, box in zip(results, boxes, strict=True))
    assert not any(result.occluded for result in results)


def test_a_no_signal_card_is_flagged_and_the_target_is_found_after_it():
    boxes = path((40, 90, 36, 60), (140, 90, 36, 60), 40)
    frames, cards = noisy(Scene(boxes).frames()), np.zeros((100, 240, 320, 3), np.uint8)
    for index, card in enumerate(cards):
        cv2.putText(card, f"13:00:{index // 10:02} NO SIGNAL", (30, 125), 0, 0.7, (255,) * 3, 2)
    results = follow([*frames[:20], *cards, *frames[20:]], boxes[0], fps=10)
    assert all(result.occluded for result in results[20:120])
    assert not results[-1].occluded
    assert results[-1].box.iou(boxes[-1]) > 0.7


def test_a_target_passes_under_a_burnt_in_clock():
    boxes = path((60, 20, 36, 60), (200, 160, 36, 60), 70)
    frames = noisy(Scene(boxes).frames())
    for index, frame in enumerate(frames):
        for shade, thickness in ((0, 3), (255, 1)):
            text = f"2027-01-02 13:00:{index // 30:02}"
            cv2.putText(frame, text, (20, 125), 0, 0.7, (shade,) * 3, thickness)
    results = follow(frames, boxes[0])
    assert all(r.box.iou(box) > 0.5 for r, box in zip(results, boxes, strict=True))
    assert results[-1].state is State.TRACKING


@pytest.mark.parametrize(("zoom", "pan"), [(2, 0), (0.5, 0), (1, 106), (1.5, -60)])
def test_follows_a_pan_and_a_zoom_at_five_frames_a_second(zoom, pan):
    world, box = backdrop(900, 700), Box(430, 325, 32, 48)
    paste(world, figure(), box)
    frames, shown = [], None
    for share in np.clip((np.arange(14) - 3) / 5, 0, 1):
        factor = zoom**share
        dx, dy = 160 - 450 * factor + pan * share, 120 - 350 * factor
        frames.append(
            cv2.warpAffine(world, np.array([[factor, 0, dx], [0, factor, dy]]), (320, 240))
        )
        shown = box.rescaled(factor, factor).shifted(dx, dy)
    result = follow(noisy(frames), box.shifted(-290, -230), fps=5)[-1]
    assert result.box.iou(shown) > 0.7
    assert not result.occluded


def infrared(frame):
    """Red things come out bright, and the picture is flat."""
    return cv2.transform(frame, np.tile([0.05, 0.15, 0.55, 30], (3, 1)))


@pytest.mark.parametrize("at_dusk", [True, False], ids=["dusk", "dawn"])
def test_keeps_the_target_through_dark_frames_and_a_switch_to_infrared(at_dusk):
    boxes = path((40, 90, 36, 60), (220, 90, 36, 60), 70)
    frames = list(Scene(boxes).frames())
    frames = [infrared(f) if (i >= 25) == at_dusk else f for i, f in enumerate(frames)]
    frames[20:30] = [frame // 24 for frame in frames[20:30]]
    results = follow(noisy(frames), boxes[0])
    assert all(
        not r.occluded and r.box.iou(b) > 0.6 for r, b in zip(results[40:], boxes[40:], strict=True)
    )


@pytest.mark.parametrize("gain", [0.35, 1.9])
def test_keeps_the_target_through_a_sudden_change_of_exposure(gain):
    boxes = path((40, 90, 36, 60), (220, 90, 36, 60), 70)
    frames = list(Scene(boxes).frames())
    frames[30:] = [cv2.convertScaleAbs(frame, alpha=gain) for frame in frames[30:]]
    results = follow(noisy(frames), boxes[0])
    assert all(r.box.iou(box) > 0.6 for r, box in zip(results, boxes, strict=True))
    assert not any(result.occluded for result in results[40:])


@pytest.mark.parametrize("colour", [(190, 120, 40), (60, 70, 170)], ids=["unlike", "like"])
def test_a_passer_by_does_not_carry_off_the_box(colour):
    boxes = path((100, 90, 36, 60), (170, 90, 36, 60), 110)
    passer = path((290, 84, 44, 74), (0, 84, 44, 74), 110)
    results = follow(noisy(Scene(boxes, others=[(figure(7, colour), passer)]).frames()), boxes[0])
    assert results[-1].box.iou(boxes[-1]) > 0.7
    assert not results[-1].occluded


def test_keeps_seeing_a_target_through_seconds_of_damaged_frames():
    boxes = path((20, 90, 36, 60), (150, 150, 36, 60), 60) + path(
        (150, 150, 36, 60), (260, 40, 36, 60), 70
    )
    first, *frames = noisy(Scene(boxes).frames())
    results = follow([first, *(Frame.from_array(frame).as_damaged() for frame in frames)], boxes[0])
    assert all(r.box.iou(box) > 0.6 for r, box in zip(results, boxes, strict=True))
    assert not any(result.occluded for result in results)


def test_a_file_that_is_no_network_is_named_in_the_error(tmp_path):
    (tmp_path / "weights.onnx").write_text("not a network")
    with pytest.raises(TrackerError, match=r"cannot load the network .*weights\.onnx"):
        Network(tmp_path / "weights.onnx")


def test_a_late_box_on_a_twin_is_searched_from_and_the_first_object_is_left():
    boxes, twin = (
        path((30, 40, 36, 60), (90, 40, 36, 60), 40),
        path((200, 150, 36, 60), (240, 150, 36, 60), 40),
    )
    frames, tracker = noisy(Scene(boxes, others=[(figure(), twin)]).frames()), create()
    tracker.init(frames[0], boxes[0], time=0)
    for index in range(1, 40):
        result = tracker.update(frames[index], time=index / 30)
        if index == 20:
            assert tracker.correct(frames[index], twin[15], at=15 / 30).occluded
    assert result.box.iou(twin[-1]) > 0.7
    assert not result.occluded
