"""Detections on their way through a session: on time, late, under overload and across resumes."""

from copy import deepcopy
from time import perf_counter

import pytest

from keepsight.v1 import tracking_pb2 as pb
from keepsight_server.media.packets import PacketDecoder
from keepsight_server.messages import requests, storage
from keepsight_server.messages.results import read_frame_result
from keepsight_server.session.backlog import backlogs_of
from keepsight_server.session.results import Resume
from tests.server.session.camera import h264, stills
from tests.support.stubs import (
    INTERVAL_US,
    WALK,
    boxes,
    detections,
    overlap,
    picture_index,
    without_timing,
)

TREE = (240, 20, 40, 40)
CAMERAS = pytest.mark.parametrize("camera", [stills, h264, lambda: h264(2)], ids=["jpeg", "p", "b"])


def index_of(frame):
    return (frame.capture_time_us or frame.packet.presentation_time_us) // INTERVAL_US


def with_detections(camera, every=3, start=0, others=()):
    camera.frames = deepcopy(camera.frames)
    for frame in camera.frames:
        if (index := index_of(frame)) % every == 0 and index >= start:
            frame.detections.CopyFrom(detections([WALK.boxes[index], *others]))
    return camera


def follows_the_figure(result, target_id="auto-1"):
    return overlap(result, WALK.boxes[picture_index(result)], target_id) > 0.6


@CAMERAS
def test_detections_start_a_target_on_an_idle_camera(camera):
    results = with_detections(camera(), start=6).play(0, 24)

    assert {each.outcome for each in results if picture_index(each) < 3} == {
        pb.FRAME_OUTCOME_NO_TARGETS
    }
    assert all(map(follows_the_figure, results[13:]))
    (target,) = results[-1].targets
    assert (target.label, target.origin) == ("figure", pb.TARGET_ORIGIN_DETECTOR)


@CAMERAS
@pytest.mark.parametrize("by_time", [False, True])
def test_late_detections_start_and_keep_one_target(camera, by_time):
    camera, results = camera(), []
    for stop in range(8, 33, 4):
        results += camera.play(stop - 4 if results else 0, stop)
        then = results[-3]
        at = {"at_time_us": then.capture_time_us} if by_time else {"at_frame_id": then.frame_id}
        assert camera.detect([WALK.boxes[picture_index(then)]], **at).pending

    assert list(boxes(results[-1])) == ["auto-1"]
    assert follows_the_figure(results[-1])
    assert not any(each.failed_commands for each in results)


def test_regular_late_detections_do_not_decode_the_video_again(monkeypatch):
    camera, decoded, decode = h264(), [], PacketDecoder.decode
    for stop in range(4, 33, 4):
        if stop == 12:
            monkeypatch.setattr(
                PacketDecoder, "decode", lambda *both: decoded.append(both) or decode(*both)
            )
        camera.play(stop - 4, stop)
        camera.detect([WALK.boxes[stop - 3]], at_frame_id=stop - 3)
        if stop == 12:
            decoded.clear()

    assert [packet.frame_id for _, packet in decoded] == list(range(12, 32))


def test_an_empty_list_retires_a_target_and_no_list_does_not():
    def last_ids(later):
        camera = with_detections(stills(matching={"retire_seconds": 0.2}), every=1)
        for frame in camera.frames[5:]:
            later(frame)
        results = camera.play(0, 30)
        ends = [t for each in results for t in each.targets if t.state == pb.TARGET_STATE_ENDED]
        return list(boxes(results[-1])), len(ends)

    assert last_ids(lambda frame: frame.ClearField("detections")) == (["auto-1"], 0)
    assert last_ids(lambda frame: frame.detections.ClearField("items")) == ([], 1)


def test_empty_lists_leave_an_idle_camera_idle():
    camera = stills()
    camera.frames[1].detections.SetInParent()
    camera.play(0, 1)

    assert not camera.detect([], at_frame_id=0).pending
    assert {each.outcome for each in camera.play(1, 3)} == {pb.FRAME_OUTCOME_NO_TARGETS}


def test_a_callers_target_is_not_doubled_and_its_id_is_never_made():
    camera = with_detections(stills(), every=1, others=[TREE])
    camera.command("add", WALK.boxes[0], "mine")
    camera.command("add", (20, 180, 30, 30), "auto-1", at_frame_id=9)

    last = camera.play(0, 12)[-1]

    origins = {each.target_id: each.origin for each in last.targets}
    assert origins.pop("mine") == origins.pop("auto-1") == pb.TARGET_ORIGIN_CALLER
    (made,) = origins
    assert overlap(last, TREE, made) > 0.6


def test_only_newer_detections_let_a_frame_with_detections_be_skipped():
    camera = with_detections(stills(overload_policy=pb.OVERLOAD_POLICY_KEEP_LATEST), every=4)
    frames = [requests.read_frame(frame, perf_counter()) for frame in camera.frames[:11]]

    results = [
        result
        for frame, backlog in zip(frames, backlogs_of(frames), strict=True)
        for result in camera.session.handle_frame(frame, backlog)
    ]

    assert [each.frame_id for each in results if each.outcome == "tracked"] == [8, 10]


def test_a_resent_frame_or_list_is_not_matched_twice():
    def run(resend):
        camera = with_detections(stills(), every=8)
        camera.play(0, 9)
        answers = [camera.detect([WALK.boxes[6], TREE], at_frame_id=6)]
        if resend:
            camera.last_command_id -= 1
            assert camera.detect([WALK.boxes[6], TREE], at_frame_id=6) == answers[0]
            camera.play(8, 9)
        return list(map(without_timing, camera.play(9, 12)))

    assert run(resend=True) == run(resend=False)


def test_an_exact_resume_keeps_ids_settings_and_waiting_detections():
    def run(resume):
        camera = with_detections(stills(matching={"retire_seconds": 0.3}), every=2)
        camera.play(0, 7)
        camera.detect([WALK.boxes[5], TREE], at_frame_id=5)
        camera.detect([WALK.boxes[7], TREE], at_frame_id=7)
        camera.detect([WALK.boxes[9], TREE], at_frame_id=9)
        if resume:
            assert camera.resume() == pb.RESUME_EXACT
        return list(map(without_timing, camera.play(7, 14)))

    assert run(resume=True) == run(resume=False)


def crash(camera, saved, last_result):
    """Goes on from a snapshot that was taken some time before `last_result`."""
    snapshot = storage.read_snapshot(storage.seal(storage.snapshot_message(saved, "worker")))
    camera.session = camera._new_session()
    last_result = read_frame_result(last_result)
    return camera.session.restore(snapshot.record, snapshot, False, last_result)


def test_a_crash_keeps_targets_that_were_never_saved_and_repeats_no_id():
    camera = with_detections(stills(), every=1)
    saved = camera.session.snapshot(final=False)
    last = camera.play(0, 6)[-1]

    assert crash(camera, saved, last) is Resume.FROM_SNAPSHOT
    last = with_detections(camera, every=1, others=[TREE]).play(6, 14)[-1]

    kept, new = last.targets
    assert follows_the_figure(last)
    assert (kept.target_id, kept.label, kept.origin) == ("auto-1", "figure", new.origin)
    assert new.target_id not in ("auto-1", "auto-2")


def test_a_crash_does_not_bring_back_a_retired_target():
    camera = with_detections(stills(matching={"retire_seconds": 0.2}), every=1, others=[TREE])
    assert len(camera.play(0, 5)[-1].targets) == 2
    saved = camera.session.snapshot(final=False)
    last = with_detections(camera, every=1).play(5, 30)[-1]
    assert len(last.targets) == 1

    crash(camera, saved, last)

    assert boxes(camera.play(30, 31)[0]).keys() == boxes(last).keys()


@pytest.mark.parametrize("at", [{"at_frame_id": 7}, {"at_time_us": 7 * INTERVAL_US}, None])
def test_late_detections_outlive_a_crash_that_lost_their_frame(at):
    camera = stills()
    last = camera.play(0, 9)[-1]
    if at is None:  # they were waiting, and happened to be saved
        camera.detect([TREE], at_frame_id=7)
    camera.resume(crashed=True, last_result=last)
    if at:
        assert not camera.detect([TREE], **at).HasField("error")

    (result,) = camera.play(9, 10)

    assert (result.outcome, list(result.failed_commands)) == (pb.FRAME_OUTCOME_TRACKED, [])


def test_a_shortage_of_memory_leaves_new_objects_out():
    camera = with_detections(stills(), every=1)
    camera.reserve_memory = lambda _: False

    results = camera.play(0, 4)

    assert not any(each.targets for each in results)
    assert results[-1].left_out_count == 1
