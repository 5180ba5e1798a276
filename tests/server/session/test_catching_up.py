"""Late boxes, on a session that is called directly, so that time and memory can be controlled."""

import gc
import weakref
from functools import cache

import pytest

from keepsight.v1 import tracking_pb2 as pb
from keepsight_server.media import video
from keepsight_server.media.decoding import VideoDecoder
from keepsight_server.media.frames import ReadyFrame
from keepsight_server.session import late_boxes
from keepsight_trackers import Box
from tests.server.session.camera import Camera, h264, stills
from tests.support.encodings import video_packets
from tests.support.stubs import (
    INTERVAL_US,
    START,
    WALK,
    boxes,
    overlap,
)

SCENERY = (200, 10, 50, 50)
NOT_AVAILABLE = pb.ERROR_REASON_FRAME_NOT_AVAILABLE


@cache
def one_group():
    packets = video_packets(list(WALK.frames()), "h264", keyframes=1000)
    return [
        pb.Frame(frame_id=i, packet={"data": data, "presentation_time_us": i * INTERVAL_US})
        for data, i in packets
    ]


def allow_seconds(monkeypatch, seconds):
    monkeypatch.setattr(late_boxes, "_MAX_DELAY_SECONDS", seconds)
    monkeypatch.setattr(late_boxes, "_MIN_BUDGET_SECONDS", seconds)


@pytest.fixture(autouse=True)
def all_the_time_needed(monkeypatch):
    allow_seconds(monkeypatch, 1e6)


@pytest.fixture
def no_time_to_spare(monkeypatch):
    allow_seconds(monkeypatch, 0)


@pytest.fixture
def decoded(monkeypatch):
    """The ids of the packets that have been given to any decoder."""
    tags, decode = [], VideoDecoder.decode

    def counting(self, data, tag, *rest):
        tags.append(tag)
        return decode(self, data, tag, *rest)

    monkeypatch.setattr(VideoDecoder, "decode", counting)
    return tags


@pytest.mark.parametrize("forget", [False, True])
@pytest.mark.parametrize("source", [stills, h264])
def test_a_correction_on_another_object_starts_on_its_own_frame(source, forget):
    camera = source()
    camera.command("add", SCENERY)
    camera.play(0, 25)
    assert not camera.command("correct", WALK.boxes[3], at_frame_id=3, forget=forget).pending
    assert overlap(camera.play(25, 26)[0], WALK.boxes[25]) > 0.6


@pytest.mark.parametrize("source", [stills, h264, lambda: h264(b_frames=3)])
def test_catching_up_in_slices_ends_on_the_track_of_a_box_on_time(no_time_to_spare, source):
    on_time, behind = source(), source()
    on_time.command("add", START)
    expected = {result.frame_id: result for result in on_time.play(0, 60)}
    behind.play(0, 25)
    assert behind.command("add", START, at_frame_id=0).pending
    results = behind.play(25, 60)
    waiting = [result.targets[0] for result in results if result.targets[0].catching_up]
    assert 5 < len(waiting) < 30
    assert all(each.occluded and each.confidence == 0 for each in waiting)
    assert waiting[0].last_seen_frame_id < waiting[-1].last_seen_frame_id
    for result in results[len(waiting) :]:
        assert overlap(result, boxes(expected[result.frame_id])["a"]) > 0.99


def test_other_targets_are_tracked_meanwhile_and_idle_time_is_used(no_time_to_spare):
    camera = stills()
    camera.command("add", SCENERY, "other")
    camera.play(0, 30)
    camera.command("add", START, at_frame_id=0)
    (result,) = camera.play(30, 31)
    assert {t.target_id: t.occluded for t in result.targets} == {"other": False, "a": True}
    while camera.session.can_catch_up:
        camera.session.catch_up()
    assert overlap(camera.play(31, 32)[0], WALK.boxes[31]) > 0.6


def test_a_box_on_time_replaces_one_that_is_catching_up(no_time_to_spare):
    camera = stills()
    camera.play(0, 30)
    camera.command("add", SCENERY, at_frame_id=0)
    camera.play(30, 31)
    camera.command("correct", WALK.boxes[31])
    results = camera.play(31, 50)
    assert boxes(results[0]) == {"a": WALK.boxes[31]}
    assert overlap(results[-1], WALK.boxes[49]) > 0.6


def test_a_stream_of_late_corrections_does_not_keep_a_target_catching_up(no_time_to_spare):
    camera = stills()
    camera.command("add", SCENERY)
    camera.play(0, 12)
    for index in range(12, 40):
        camera.command("correct", WALK.boxes[index - 10], at_frame_id=index - 10)
        (result,) = camera.play(index, index + 1)
        assert not result.failed_commands
    assert not result.targets[0].catching_up
    assert overlap(result, WALK.boxes[39]) > 0.6


@pytest.mark.parametrize("action", ["add", "correct"])
@pytest.mark.parametrize("loss", ["crash", "trim"])
def test_a_box_on_a_frame_that_is_gone_is_refused(action, loss):
    camera = stills()
    camera.command("add", SCENERY, "a" if action == "correct" else "other")
    last = camera.play(0, 20)[-1]
    if loss == "crash":
        camera.resume(crashed=True, last_result=last)
    else:
        camera.session.trim_history(0)
    assert camera.command(action, WALK.boxes[5], at_frame_id=5).error.reason == NOT_AVAILABLE


def test_a_correction_that_only_shifts_the_track_outlives_a_crash():
    camera = stills()
    camera.command("add", START)
    results = camera.play(0, 15)
    shifted = Box(*boxes(results[8])["a"]).shifted(0, 8)
    assert camera.command("correct", shifted, at_frame_id=8).pending
    camera.resume(crashed=True, last_result=results[-1])
    assert overlap(camera.play(15, 16)[0], Box(*boxes(results[-1])["a"]).shifted(0, 8)) > 0.95


def test_a_box_never_lands_on_another_frame_than_the_one_it_names():
    camera = stills()
    camera.play(0, 20)
    camera.resume(crashed=True)  # with no last result, frame 5 might yet be sent again
    assert camera.command("add", WALK.boxes[5], at_frame_id=5).pending
    (result,) = camera.play(20, 21)
    assert not result.targets
    assert [each.error.reason for each in result.failed_commands] == [NOT_AVAILABLE]


def test_a_box_whose_frames_give_no_picture_fails_and_says_so():
    camera = h264()
    camera.command("add", WALK.boxes[1], at_frame_id=1)
    results = camera.play(1, 25)
    assert [each.frame_id for each in results if each.failed_commands] == [6]
    assert not any(each.targets for each in results)


def test_a_pending_box_whose_frame_is_trimmed_fails_and_says_so(no_time_to_spare):
    camera = stills()
    camera.play(0, 10)
    assert camera.command("add", START, at_frame_id=0).pending
    camera.session.trim_history(0)
    (result,) = camera.play(10, 11)
    assert (len(result.targets), result.failed_commands[0].error.reason) == (0, NOT_AVAILABLE)


@pytest.mark.parametrize(("frames", "how"), [(0, pb.RESUME_EXACT), (3, pb.RESUME_FROM_SNAPSHOT)])
def test_a_box_that_is_catching_up_outlives_a_resume(no_time_to_spare, frames, how):
    camera = stills()
    camera.play(0, 15)
    camera.command("add", START, at_frame_id=0)
    camera.play(15, 15 + frames)
    assert camera.resume() == how
    last = camera.play(15 + frames, 45)[-1]
    assert not last.targets[0].occluded
    assert overlap(last, WALK.boxes[44]) > 0.6


@pytest.mark.parametrize("sent", [0, 5, 20], ids=["first", "ahead", "late"])
@pytest.mark.parametrize("error_us", [-15_000, 15_000])
def test_a_capture_time_means_the_nearest_frame(sent, error_us):
    by_id, by_time = stills(), stills()
    by_id.command("add", WALK.boxes[10], at_frame_id=10)
    by_time.play(0, sent)
    result = by_time.command("add", WALK.boxes[10], at_time_us=10 * INTERVAL_US + error_us)
    assert not result.HasField("error")
    assert by_time.play(sent, 25)[-1].targets == by_id.play(0, 25)[-1].targets


@pytest.mark.parametrize("time_us", [-INTERVAL_US, 1_800_000_000_000_000])
def test_a_capture_time_far_from_every_frame_is_refused(time_us):
    camera = stills()
    camera.play(0, 5)
    assert camera.command("add", START, at_time_us=time_us).error.reason == NOT_AVAILABLE


@pytest.mark.parametrize("wrong_index", [9, 11])
@pytest.mark.parametrize("wrong_us", [-100_000_000, 3_600_000_000])
def test_one_wrong_stamp_does_not_move_a_box_to_another_frame(wrong_index, wrong_us):
    camera = stills()
    camera.frames[wrong_index].capture_time_us = wrong_us
    camera.play(0, 10)
    assert camera.command("add", WALK.boxes[14], at_time_us=14 * INTERVAL_US).pending
    results = camera.play(10, 15)
    assert [len(each.targets) for each in results] == [0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    "time_of", [lambda i: i // 10 * 1_000_000, lambda i: i % 10 * INTERVAL_US + i // 10 * 7000]
)
def test_a_capture_time_that_fits_several_frames_is_refused(time_of):
    camera = stills()
    for index, frame in enumerate(camera.frames):
        frame.capture_time_us = time_of(index)
    camera.play(0, 20)
    error = camera.command("add", START, at_time_us=time_of(4)).error
    assert error.reason == NOT_AVAILABLE and "several frames" in error.message


def test_a_long_group_is_decoded_once_for_any_number_of_late_boxes(monkeypatch, decoded):
    monkeypatch.setattr(video, "_LONG_GOP_PACKETS", 10)
    camera = Camera(one_group(), pb.CODEC_H264)
    camera.play(0, 40)
    for index in (30, 20):
        assert not camera.command("add", WALK.boxes[index], str(index), at_frame_id=index).pending
    (result,) = camera.play(40, 41)
    assert min(overlap(result, WALK.boxes[40], each) for each in ("30", "20")) > 0.6
    assert decoded == list(range(41))


def test_an_idle_camera_with_a_long_group_can_lose_its_history_and_still_track(monkeypatch):
    monkeypatch.setattr(video, "_LONG_GOP_PACKETS", 10)
    camera = Camera(one_group(), pb.CODEC_H264)
    for index in range(40):
        camera.play(index, index + 1)
        camera.session.trim_history(0)
    assert camera.session.history_bytes == 0
    assert camera.command("add", START, at_frame_id=30).error.reason == NOT_AVAILABLE
    camera.command("add", WALK.boxes[40])
    assert overlap(camera.play(40, 50)[-1], WALK.boxes[49]) > 0.6


def test_a_late_add_on_an_idle_camera_decodes_each_packet_once(decoded):
    camera = h264()
    camera.play(0, 35)
    camera.command("add", WALK.boxes[25], at_frame_id=25)
    camera.play(35, 38)
    assert decoded == list(range(20, 38))


def test_no_decoder_starts_without_memory_and_the_next_frame_tries_again(decoded):
    camera = h264()
    camera.command("add", START)
    camera.reserve_memory = lambda _: False
    assert camera.play(0, 1)[0].error.reason == pb.ERROR_REASON_OUT_OF_MEMORY
    assert camera.command("add", START, "b").error.reason == pb.ERROR_REASON_TOO_MANY_TARGETS
    assert not decoded
    reserved = []
    camera.reserve_memory = lambda extra: not reserved.append(extra)
    assert camera.play(1, 2)[0].outcome == pb.FRAME_OUTCOME_TRACKED
    assert camera.session._source.memory_bytes == sum(reserved) > 0


def test_a_picture_marked_as_damaged_is_still_marked_when_it_is_read_after_a_resume():
    camera = stills()
    camera.frames[1].damaged = True
    camera.play(0, 3)
    camera.resume()
    source = camera.session._source
    pictures = [source.picture(ReadyFrame(frame), 1) for frame in source.save()]
    assert [each.damaged for each in pictures] == [False, True, False]


def test_a_dropped_session_frees_its_frames_at_once(no_time_to_spare):
    camera = h264()
    camera.play(0, 30)
    camera.command("add", START, at_frame_id=0)
    camera.play(30, 31)
    history = weakref.ref(camera.session._source.history)
    gc.disable()
    try:
        del camera
        assert history() is None
    finally:
        gc.enable()
