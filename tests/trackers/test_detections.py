"""A group that is given a detector's boxes: who is matched, started, merged and retired."""

import math

import numpy as np
import pytest

import keepsight_trackers as kt
from keepsight_trackers import Box, Detection, Origin, State, TargetGroup
from keepsight_trackers.evaluation.drawing import Scene, backdrop, figure, paste, path
from keepsight_trackers.parts.network.runner import Network

FPS = 20
RED, BLUE = figure(0), figure(5, (200, 120, 30))
UPPER = path((20, 20, 36, 56), (200, 30, 36, 56), 60)
LOWER = path((260, 160, 36, 56), (80, 150, 36, 56), 60)
FRAMES = list(Scene(UPPER, others=[(BLUE, LOWER)]).frames())
EMPTY = backdrop(320, 240)
NOTHING_THERE = Box(270, 80, 36, 56)


def both(index):
    return [Detection(UPPER[index], 0.99, "person"), Detection(LOWER[index], 0.98, "person")]


def play(group, detector, frames=FRAMES, every=5, start=0):
    return [
        group.update(frame, index / FPS, None if index % every else detector(index))
        for index, frame in enumerate(frames, start)
    ]


def play_late(group, late, with_frame=True, detector=both):
    for index, frame in enumerate(FRAMES):
        results, then = group.update(frame, index / FPS), index - late
        if then >= 0 and then % 5 == 0:
            earlier = FRAMES[then] if with_frame else None
            results = group.detect(frame, detector(then), then / FPS, earlier)
        yield results


def ids(history):
    return {target_id for results in history for target_id in results}


def ends(history, target_id):
    states = [results[target_id].state if target_id in results else None for results in history]
    return [index for index, state in enumerate(states) if state is State.ENDED]


def picture(*figures):
    canvas = EMPTY.copy()
    for look, box in figures:
        paste(canvas, look, box)
    return canvas


@pytest.mark.parametrize("tracker", kt.tracker_names())
def test_every_tracker_keeps_one_id_for_each_object(tracker):
    history = play(TargetGroup(tracker), both, FRAMES[:24])
    assert ids(history) == {"auto-1", "auto-2"}
    upper, lower = history[-1].values()
    assert upper.box.iou(UPPER[23]) > 0.6
    assert lower.box.iou(LOWER[23]) > 0.6
    assert (upper.label, upper.origin) == ("person", Origin.DETECTOR)


@pytest.mark.parametrize("every", [1, FPS])
def test_the_defaults_serve_every_frame_and_one_detection_a_second(every):
    history = play(TargetGroup(), both, every=every)
    assert ids(history) == {"auto-1", "auto-2"}
    for results, box in zip(history, UPPER, strict=True):
        assert not results["auto-1"].occluded
        assert results["auto-1"].box.iou(box) > 0.6


@pytest.mark.parametrize("every", [1, 5, FPS])
def test_a_false_box_ends_once_and_soon(every):
    false = [Detection(NOTHING_THERE, 0.97, "person")]
    history = play(TargetGroup(), lambda index: both(index) + false * (index == 0), every=every)
    (end,) = ends(history, "auto-3")
    assert end <= max(2 * every, FPS)
    assert all(results["auto-3"].occluded for results in history[max(every, 3) : end])
    assert set(history[-1]) == {"auto-1", "auto-2"}


def test_a_doubtful_detection_is_reported_only_once_it_is_confirmed():
    group = TargetGroup()
    assert group.update(FRAMES[0], 0, [Detection(UPPER[0], 0.85)]) == {}
    assert (len(group), "auto-1" in group, group.idle) == (0, False, False)
    assert group.detect(FRAMES[0], [Detection(UPPER[0], 0.85)]) == {}, "a repeat is no evidence"
    assert list(group.update(FRAMES[1], 1 / FPS, [Detection(UPPER[1], 0.85)])) == ["auto-1"]


def test_an_unconfirmed_target_goes_without_a_word():
    group = TargetGroup()
    history = play(group, lambda index: [Detection(UPPER[0], 0.8)] * (index == 0), FRAMES[:15])
    assert not ids(history)
    assert group.idle


def test_weak_detections_keep_a_target_but_start_none_and_move_none():
    def detector(index):
        weak = [Detection(UPPER[index].shifted(8, 0), 0.2), Detection(LOWER[index], 0.2)]
        return weak if index else [Detection(UPPER[0])]

    history = play(TargetGroup(), detector)
    assert ids(history) == {"auto-1"}
    assert not history[-1]["auto-1"].occluded
    assert history[55]["auto-1"].box.distance(UPPER[55]) < 4


def test_two_boxes_on_one_object_start_one_target():
    twins = [Detection(UPPER[0].shifted(3, 2), 0.97), Detection(UPPER[0], 0.99)]
    assert [r.box for r in TargetGroup().update(FRAMES[0], 0, twins).values()] == [UPPER[0]]


@pytest.mark.parametrize("tracker", ["sentry", "kcf"])
def test_a_target_gets_its_id_back_after_an_obstacle(tracker):
    scene = Scene(path((10, 90, 36, 56), (274, 90, 36, 56), 90), obstacles=[Box(110, 60, 110, 120)])

    def detector(index):
        return [Detection(scene.boxes[index])] * (scene.visibility(index) > 0.8)

    history = play(TargetGroup(tracker), detector, scene.frames())
    assert ids(history) == {"auto-1"}
    assert history[52]["auto-1"].occluded
    assert any(results["auto-1"].found_again for results in history[53:])
    assert history[-1]["auto-1"].box.iou(scene.boxes[-1]) > 0.6


def test_looks_tell_apart_two_targets_that_changed_places_while_hidden():
    left, right = Box(120, 90, 36, 56), Box(160, 90, 36, 56)
    before, after = picture((RED, left), (BLUE, right)), picture((BLUE, left), (RED, right))
    frames = [before] * 30 + [EMPTY] * 50 + [after]
    found = [Detection(left), Detection(right)]
    history = play(TargetGroup(), lambda index: [] if 30 <= index < 80 else found, frames)
    assert {key: result.box for key, result in history[-1].items()} == {
        "auto-1": right,
        "auto-2": left,
    }


def test_a_vanished_target_ends_after_retire_seconds_and_its_id_is_not_used_again():
    frames = FRAMES[:21] + [EMPTY] * 34 + FRAMES[55:56]
    group = TargetGroup(matching={"retire_seconds": 1.1})
    history = play(group, lambda index: [] if 20 < index < 55 else both(index), frames)
    assert ends(history, "auto-1") == ends(history, "auto-2") == [45]
    assert set(history[-1]) == {"auto-3", "auto-4"}


def test_a_detector_that_stops_retires_nothing():
    history = play(TargetGroup(matching={"retire_seconds": 0.2}), both, every=1000)
    assert [result.occluded for result in history[-1].values()] == [False, False]


def test_labels_do_not_mix_even_on_one_box():
    def detector(index):
        return [
            Detection(UPPER[index], 1, label) for label in ("rider", "bicycle")[: index // 5 + 1]
        ]

    last = play(TargetGroup(), detector, FRAMES[:19])[-1]
    assert [(key, result.label, result.occluded) for key, result in last.items()] == [
        ("auto-1", "rider", False),
        ("auto-2", "bicycle", False),
    ]


def test_a_callers_target_is_corrected_labelled_and_never_retired():
    group = TargetGroup(matching={"retire_seconds": 0.1, "new_targets": False})
    group.add("mine", FRAMES[0], UPPER[0].shifted(9, 6), time=0)
    history = play(group, lambda index: both(index) * (index <= 20), FRAMES[1:], start=1)
    assert ids(history) == {"mine"}
    assert history[19]["mine"].box.iou(UPPER[20]) > 0.85
    last = history[-1]["mine"]
    assert (last.occluded, last.label, last.origin) == (False, "person", Origin.CALLER)


def test_a_pinned_target_outlives_its_detections():
    group = TargetGroup()
    group.update(FRAMES[0], 0, both(0))
    assert group.pin("auto-1").origin is Origin.PINNED
    last = play(group, lambda index: [], FRAMES[1:], start=1)[-1]
    assert list(last) == ["auto-1"]
    assert last["auto-1"].box.iou(UPPER[-1]) > 0.6
    with pytest.raises(kt.UnknownTargetError):
        group.pin("auto-2")


def test_a_detectors_target_merges_into_the_callers_on_the_same_object():
    group = TargetGroup()
    play(group, both, FRAMES[:21])
    group.add("mine", FRAMES[20], UPPER[20])
    history = play(group, both, FRAMES[21:], start=21)
    assert len(ends(history, "auto-1")) == 1
    assert set(history[-1]) == {"mine", "auto-2"}


def test_of_two_targets_on_one_object_the_older_keeps_its_id():
    group = TargetGroup()
    play(group, both, FRAMES[:21])
    group.add("twin", FRAMES[20], UPPER[20], label="person", origin=Origin.DETECTOR)
    assert set(play(group, both, FRAMES[21:], start=21)[-1]) == {"auto-1", "auto-2"}


@pytest.mark.parametrize(("late", "with_frame"), [(4, True), (4, False), (12, True), (12, False)])
def test_late_detections_are_matched_on_their_own_frame(late, with_frame):
    history = list(play_late(TargetGroup(), late, with_frame))
    assert ids(history) == {"auto-1", "auto-2"}
    for index in range(45, 60):
        assert history[index]["auto-1"].box.iou(UPPER[index]) > 0.6
        assert history[index]["auto-2"].box.iou(LOWER[index]) > 0.6


def test_a_new_object_in_a_late_batch_starts_where_it_is_now():
    results = list(play_late(TargetGroup(), 6))[6]
    assert results["auto-1"].box.iou(UPPER[6]) > 0.7


def test_late_boxes_may_be_of_a_picture_of_another_size():
    group = TargetGroup()
    play(group, both, FRAMES[:10])
    doubled = [found._replace(box=found.box.rescaled(2, 2)) for found in both(7)]
    results = group.detect(FRAMES[9], doubled, 7 / FPS, size=(640, 480))
    assert list(results) == ["auto-1", "auto-2"]
    assert results["auto-2"].box.iou(LOWER[9]) > 0.8


def test_a_batch_sent_again_changes_nothing():
    group = TargetGroup()
    once = play(group, lambda index: both(index)[: 1 if index else 2], FRAMES[:6])[-1]
    for _ in range(5):
        assert group.detect(FRAMES[5], both(5)[:1]) == once


@pytest.mark.parametrize("at", [-1e9, 1e9])
def test_a_batch_from_an_unknown_time_starts_no_second_target(at):
    group = TargetGroup()
    group.update(FRAMES[0], 0, both(0))
    assert list(group.detect(FRAMES[0], both(0), at)) == ["auto-1", "auto-2"]


def test_past_the_limit_the_weakest_are_left_out():
    group = TargetGroup(matching={"max_targets": 2})
    group.add("mine", FRAMES[0], NOTHING_THERE, time=0)
    results = group.detect(FRAMES[0], both(0)[::-1])
    assert (results["auto-1"].box, len(results), group.left_out) == (UPPER[0], 2, 1)
    group.update(FRAMES[1], 1 / FPS)
    assert group.left_out == 0


def test_a_missed_target_makes_room_for_an_object_in_view():
    group = TargetGroup()
    group.limit_targets(1)
    history = play(group, lambda index: [both(index)[index > 0]], FRAMES[:6])
    assert history[-1]["auto-1"].state is State.ENDED
    assert (list(group.results), group.left_out) == (["auto-2"], 0)


def test_a_crowd_of_200_costs_a_few_runs_of_the_network_for_each(monkeypatch):
    boxes = [
        Box(10 + 40 * column, 10 + 56 * row, 24, 40) for row in range(10) for column in range(20)
    ]
    canvas = backdrop(820, 580)
    for seed, box in enumerate(boxes):
        paste(canvas, figure(seed), box)
    group, runs, run = TargetGroup(), [], Network.run
    group.update(canvas, 0, map(Detection, boxes))
    monkeypatch.setattr(Network, "run", lambda *arguments: runs.append(1) or run(*arguments))
    moved = [box.shifted(2, 0) for box in boxes]
    results = group.update(np.roll(canvas, 2, axis=1), 0.3, map(Detection, moved[::-1]))
    assert all(r.box.iou(box) > 0.7 for r, box in zip(results.values(), moved, strict=True))
    assert len(runs) <= 3 * len(boxes)


def test_made_ids_avoid_the_callers_and_outlast_clearing_and_a_stale_snapshot():
    group = TargetGroup()
    stale = group.snapshot()
    group.add("auto-1", FRAMES[0], NOTHING_THERE)
    group.remove("auto-1")
    assert list(group.update(FRAMES[0], 0, both(0))) == ["auto-2", "auto-3"]
    group.clear()
    assert list(group.update(FRAMES[0], 0, both(0))) == ["auto-4", "auto-5"]
    group = TargetGroup.restore(stale)
    group.use_id_prefix("again-")
    assert list(group.update(FRAMES[0], 0, both(0))) == ["again-1", "again-2"]


def test_a_restored_group_gives_the_very_same_results():
    def detector(index):
        return [Detection(UPPER[index], 0.8), *both(index)[1:] * (index < 10)]

    group = TargetGroup()
    for index, frame in enumerate(FRAMES[:30]):
        copy, found = TargetGroup.restore(group.snapshot()), None if index % 3 else detector(index)
        assert copy.update(frame, index / FPS, found) == group.update(frame, index / FPS, found)


def test_a_target_keeps_its_label_and_origin_through_a_portrait_and_a_rewind():
    group, other = TargetGroup(), TargetGroup()
    play(group, both, FRAMES[:3])
    group.adopt(group.rewound("auto-1", FRAMES[2], UPPER[2], 2 / FPS, forget=True))
    kept = group.results["auto-1"]
    portrait = group.portrait("auto-1")
    other.add_unseen("auto-1", portrait, kept.box, (320, 240), label=kept.label, origin=kept.origin)
    results = other.update(FRAMES[3], 3 / FPS, both(3))
    assert list(results) == ["auto-1", "auto-2"]
    found = results["auto-1"]
    assert (found.label, found.origin, found.occluded) == ("person", Origin.DETECTOR, False)


def test_boxes_beyond_the_picture_and_slivers_are_ignored():
    odd = [Detection((400, 10, 20, 20)), Detection((10, 10, 0, 20)), Detection((0, 0, 1e30, 1e30))]
    assert TargetGroup().update(FRAMES[0], 0, odd) == {}


def test_a_detectors_arrays_are_taken_as_they_are():
    found = [(np.array(UPPER[0], np.float32), np.float32(0.99), np.str_("person"))]
    assert TargetGroup().update(FRAMES[0], 0, found)["auto-1"].label == "person"


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ([Detection((1, 2, math.nan, 4))], "detection 2: box .* NaN"),
        ([Detection((1, 2, -3, 4))], "negative width"),
        ([Detection((1, 2, 3))], "must be a box"),
        ([(1, 2, 3, 4)], "must be a box"),
        ([Detection(UPPER[0], 87)], "from 0 to 1, not 87"),
        ([Detection(UPPER[0], 10**400)], "from 0 to 1"),
        ([Detection(UPPER[0], math.nan)], "from 0 to 1"),
        ([Detection(UPPER[0], 1, 7)], "a label is text"),
        ([Detection(UPPER[0], 1, "x" * 129)], "at most 128"),
        ([Detection(UPPER[0])] * 999, "at most 1000"),
    ],
)
def test_a_bad_batch_names_its_cause_and_changes_nothing(bad, cause):
    group = TargetGroup("kcf")
    group.update(FRAMES[0], 0, both(0))
    before = group.snapshot()
    with pytest.raises(kt.InvalidDetectionError, match=cause):
        group.update(FRAMES[1], 1 / FPS, both(1) + bad)
    assert group.snapshot() == before


def test_settings_are_bounded():
    with pytest.raises(kt.InvalidParameterError, match=r"start_score must be a number from 0\.0"):
        TargetGroup(matching={"start_score": 2})
