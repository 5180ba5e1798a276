"""Frames and commands, through the generated stubs."""

import cv2
import numpy as np
import pytest

from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import Box, create
from keepsight_trackers.evaluation.drawing import Scene, path
from tests.support.encodings import nv12
from tests.support.stubs import START, WALK, boxes, call, jpeg, overlap, walk_jpegs, without_timing


def raw(picture, layout, pack=np.ndarray.tobytes):
    height, width = picture.shape[:2]
    return pb.RawImage(format=layout, width=width, height=height, data=pack(picture))


def test_a_target_is_followed_and_each_result_describes_its_frame(stream):
    added = stream.add("a", START)
    assert added.durable
    assert added.pending
    for index, image in enumerate(walk_jpegs()):
        result = stream.track(index * 10, image, capture_time_us=5_000_000 + index * 40_000)
    assert overlap(result, WALK.boxes[-1]) > 0.6
    assert (result.frame_id, result.capture_time_us) == (590, 7_360_000)
    assert (result.size.width, result.size.height) == WALK.size
    assert result.outcome == pb.FRAME_OUTCOME_TRACKED
    assert min(result.timing.decode_us, result.timing.track_us) > 0
    (target,) = result.targets
    assert (target.state, target.occluded) == (pb.TARGET_STATE_TRACKING, False)
    assert (target.last_seen_frame_id, target.last_seen_time_us) == (590, 7_360_000)


def test_raw_frames_give_the_boxes_of_the_library(stream):
    tracker = create()
    stream.add("a", START)
    for index, picture in zip(range(20), WALK.frames(), strict=False):
        expected = tracker.update(picture) if index else tracker.init(picture, START)
        result = stream.track(index, raw=raw(picture, pb.PIXEL_FORMAT_BGR))
        assert boxes(result)["a"] == pytest.approx(tuple(expected.box), abs=0.01)


@pytest.mark.parametrize(
    "payload",
    [
        lambda bgr: {"image": cv2.imencode(".png", bgr)[1].tobytes()},
        lambda bgr: {"raw": raw(bgr[..., ::-1], pb.PIXEL_FORMAT_RGB)},
        lambda bgr: {"raw": raw(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY), pb.PIXEL_FORMAT_GREY)},
        lambda bgr: {"raw": raw(bgr, pb.PIXEL_FORMAT_NV12, nv12)},
    ],
    ids=["png", "rgb", "grey", "nv12"],
)
def test_every_payload_is_tracked(stream, payload):
    stream.add("a", START)
    for index, picture in zip(range(20), WALK.frames(), strict=False):
        result = stream.track(index, **payload(picture))
    assert overlap(result, WALK.boxes[19]) > 0.7


def test_boxes_refer_to_the_rotated_picture(server, dial):
    stream = dial(server).open(settings={"rotation_degrees": 90})
    lying = [jpeg(np.ascontiguousarray(np.rot90(picture))) for picture in WALK.frames()]
    assert stream.track(0, lying[0]).size.width == WALK.size[0]
    stream.add("a", START, at=0)
    results = [stream.track(index, lying[index]) for index in range(1, 20)]
    assert overlap(results[-1], WALK.boxes[19]) > 0.7


def test_boxes_follow_a_change_of_resolution(stream):
    stream.add("a", START)
    stream.walk(range(10))
    for index, picture in list(enumerate(WALK.frames()))[10:20]:
        result = stream.track(index, jpeg(cv2.resize(picture, None, fx=2, fy=2)))
    assert result.size.width == 640
    assert overlap(result, WALK.boxes[19].rescaled(2, 2)) > 0.7


def test_a_box_drawn_on_a_smaller_picture_is_scaled(stream):
    stream.add("a", START.rescaled(0.5, 0.25), drawn_on={"width": 160, "height": 60})
    assert boxes(stream.walk([0])[0]) == {"a": START}


def test_frames_without_targets_are_not_decoded(stream):
    (result,) = stream.walk([0])
    assert result.outcome == pb.FRAME_OUTCOME_NO_TARGETS
    assert (result.size.width, result.timing.decode_us) == (320, 0)


@pytest.mark.parametrize("late", [0, 10])
def test_a_late_add_gives_the_same_track_as_one_on_time(server, dial, late):
    on_time, behind = dial(server).open(), dial(server).open()
    on_time.walk(range(5))
    on_time.add("a", WALK.boxes[5])
    expected = on_time.walk(range(5, 30))[late + 1 :]
    behind.walk(range(6 + late))
    assert not behind.add("a", WALK.boxes[5], at=5).pending
    results = behind.walk(range(6 + late, 30))
    assert list(map(without_timing, results)) == list(map(without_timing, expected))


def test_an_add_can_name_a_frame_still_to_come(stream):
    stream.add("a", WALK.boxes[3], at=3)
    assert [boxes(result) for result in stream.walk(range(4))] == [{}] * 3 + [{"a": WALK.boxes[3]}]


def test_a_late_correction_applies_its_offset(stream):
    stream.add("a", START)
    drawn_on = stream.walk(range(15))[8]
    stream.correct("a", Box(*boxes(drawn_on)["a"]).shifted(0, 12), at=8)
    assert overlap(stream.walk([15])[0], WALK.boxes[15].shifted(0, 12)) > 0.8


def test_a_frame_beyond_the_history_is_refused(stream):
    for index in range(40):
        stream.track(index, walk_jpegs()[index], capture_time_us=index * 500_000)
    assert stream.add("a", START, at=17).error.reason == pb.ERROR_REASON_FRAME_NOT_AVAILABLE
    assert not stream.add("a", WALK.boxes[19], at=19).HasField("error")


def test_a_removed_target_is_gone_and_its_id_free(stream):
    stream.add("a", START)
    stream.add("never seen", START)
    stream.remove("never seen")
    assert list(boxes(stream.walk([0])[0])) == ["a"]
    stream.remove("a")
    assert stream.walk([1])[0].outcome == pb.FRAME_OUTCOME_NO_TARGETS
    assert not stream.add("a", START).HasField("error")


def test_a_hidden_target_is_flagged_then_ends_once(server, dial):
    stream = dial(server).open(settings={"lost_timeout_seconds": 1})
    black = jpeg(np.zeros((240, 320, 3), np.uint8))
    stream.add("a", START)
    stream.walk(range(5))
    targets = [target for index in range(5, 45) for target in stream.track(index, black).targets]
    assert 29 <= len(targets) <= 32
    assert all(target.occluded and target.last_seen_frame_id == 4 for target in targets)
    assert [t.state == pb.TARGET_STATE_ENDED for t in targets[-2:]] == [False, True]


def test_a_clock_jump_does_not_count_as_time_unseen(server, dial):
    stream = dial(server).open(settings={"lost_timeout_seconds": 1})
    black = jpeg(np.zeros((240, 320, 3), np.uint8))
    stream.add("a", START)
    stream.track(0, walk_jpegs()[0], capture_time_us=0)
    hour = {"capture_time_us": 3600_000_000, "discontinuity": pb.DISCONTINUITY_CLOCK_JUMP}
    assert stream.track(1, black, **hour).targets[0].state == pb.TARGET_STATE_OCCLUDED
    assert stream.track(2, black, capture_time_us=5).targets[0].state == pb.TARGET_STATE_OCCLUDED
    unmarked = stream.track(3, black, capture_time_us=3600_000_000)
    assert unmarked.targets[0].state == pb.TARGET_STATE_OCCLUDED


@pytest.mark.parametrize(
    "stamp",
    [lambda i, t: 0 if i == 12 else t, lambda i, t: t + 3600_000_000 * (i >= 12)],
    ids=["one frame stamped 0", "a jump of an hour"],
)
def test_a_hidden_target_outlives_a_bad_time_and_is_found_again_once(stream, stamp):
    black = jpeg(np.zeros((240, 320, 3), np.uint8))
    stream.add("a", START)
    targets = []
    for index in range(25):
        image = black if 10 <= index < 14 else walk_jpegs()[index]
        time_us = stamp(index, 1_800_000_000_000_000 + index * 40_000)
        targets += stream.track(index, image, capture_time_us=time_us).targets
    assert len(targets) == 25
    assert not targets[-1].occluded
    seen_again = next(index for index in range(14, 25) if not targets[index].occluded)
    assert [index for index, each in enumerate(targets) if each.found_again] == [seen_again]


@pytest.mark.parametrize(("end_on_exit", "state"), [(False, "OUT_OF_VIEW"), (True, "ENDED")])
def test_a_target_that_leaves_the_picture_ends_only_if_asked_to(server, dial, end_on_exit, state):
    scene = Scene(path((220, 80, 40, 60), (460, 80, 40, 60), 60))
    stream = dial(server).open(settings={"end_on_exit": end_on_exit})
    stream.add("a", scene.boxes[0])
    stream.track(0, jpeg(next(iter(scene.frames()))))
    stream.finish()
    stream = dial(server).open(stream.opened.session_id, pb.OPEN_MODE_RESUME)
    assert stream.opened.settings.end_on_exit == end_on_exit
    results = [stream.track(index, jpeg(each)) for index, each in enumerate(scene.frames())]
    last = [target for result in results for target in result.targets][-1]
    assert pb.TargetState.Name(last.state) == f"TARGET_STATE_{state}"


def test_a_large_target_is_tracked_on_a_picture_decoded_small(stream):
    scene = Scene(path((200, 100, 420, 480), (300, 140, 420, 480), 12), size=(1280, 720))
    stream.add("a", scene.boxes[0])
    results = [stream.track(index, jpeg(picture)) for index, picture in enumerate(scene.frames())]
    assert results[-1].size.width == 1280
    assert overlap(results[-1], scene.boxes[-1]) > 0.8


def test_resends_are_answered_from_the_cache(stream):
    first = stream.add("a", START)
    results = stream.walk(range(5))
    assert stream.walk([2]) == [results[2]]
    stream.last_command_id -= 1
    assert stream.add("a", START) == first


def test_trackers_are_listed_and_their_parameters_taken(server, dial):
    listing = call(server.address, "ListTrackers")
    (default,) = (each for each in listing.trackers if each.name == listing.default_tracker)
    assert all(p.minimum <= p.default_value <= p.maximum for p in default.parameters)
    chosen = {each.name: each.default_value for each in default.parameters}
    settings = dial(server).open(settings={"parameters": chosen}).opened.settings
    assert (settings.tracker, dict(settings.parameters)) == (default.name, chosen)
