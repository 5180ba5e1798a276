"""Sessions that carry H.264 and H.265."""

from functools import partial

import av
import pytest

from keepsight.v1 import tracking_pb2 as pb
from tests.support.servers import wait_until
from tests.support.stubs import (
    INTERVAL_US,
    START,
    WALK,
    boxes,
    call,
    overlap,
    picture_index,
    walk_jpegs,
    walk_packets,
    without_timing,
)

TRACKED, AWAITING = pb.FRAME_OUTCOME_TRACKED, pb.FRAME_OUTCOME_AWAITING_KEYFRAME
STREAMS = pytest.mark.parametrize(
    ("codec", "b_frames"), [("h264", 0), ("h264", 3), ("h265", 0), ("h265", 3)]
)


@pytest.fixture
def video(server, dial):
    def open_video(codec="h264", **settings):
        return dial(server).open(settings={"codec": f"CODEC_{codec.upper()}", **settings})

    return open_video


def changed(frame, **fields):
    copy = pb.Frame()
    copy.CopyFrom(frame)
    copy.MergeFrom(pb.Frame(**fields))
    return copy


def id_of(packets, index):
    return sorted(packets, key=lambda each: each.packet.presentation_time_us)[index].frame_id


def open_gop_packets(codec):
    """WALK with a keyframe every 18 pictures, which falls within a run of three B-frames."""
    library = codec.replace("h", "x")
    encoder = av.CodecContext.create(f"lib{library}", "w")
    (encoder.width, encoder.height), encoder.pix_fmt, encoder.framerate = WALK.size, "yuv420p", 25
    settings = "bframes=3:b-adapt=0:keyint=18:scenecut=0:open-gop=1:qp=14"
    encoder.options = {"preset": "ultrafast", f"{library}-params": settings}
    pictures = [av.VideoFrame.from_ndarray(each, format="bgr24") for each in WALK.frames()]
    packets = [packet for picture in [*pictures, None] for packet in encoder.encode(picture)]
    return [
        pb.Frame(
            frame_id=number, packet={"data": bytes(p), "presentation_time_us": p.pts * INTERVAL_US}
        )
        for number, p in enumerate(packets)
    ]


def comparable(results):
    return list(map(without_timing, results))


@STREAMS
def test_results_come_in_display_order_with_the_boxes_of_their_picture(video, codec, b_frames):
    stream, packets = video(codec), walk_packets(codec, b_frames)
    stream.add("a", START)
    results = stream.play(packets)
    assert [result.frame_id for result in results] == [id_of(packets, i) for i in range(60)]
    # The figure moves 3.4 px a picture, so a box on a neighbouring picture would show.
    errors = [
        boxes(r)["a"][0] + boxes(r)["a"][2] / 2 - t.centre[0]
        for r, t in zip(results, WALK.boxes, strict=True)
    ]
    assert max(map(abs, errors[:20])) < 2.5
    assert overlap(results[-1], WALK.boxes[-1]) > 0.6


@STREAMS
def test_a_camera_without_targets_is_answered_in_order_and_undecoded(video, codec, b_frames):
    results = video(codec).play(walk_packets(codec, b_frames))
    assert list(map(picture_index, results)) == list(range(60))
    facts = {(each.outcome, each.size.width, each.timing.decode_us) for each in results}
    assert facts == {(pb.FRAME_OUTCOME_NO_TARGETS, 320, 0)}


@STREAMS
def test_a_late_add_gives_the_same_track_as_one_on_time(video, codec, b_frames):
    packets = walk_packets(codec, b_frames)
    on_time, late = video(codec), video(codec)
    on_time.add("a", WALK.boxes[14], at=id_of(packets, 14))
    expected = on_time.play(packets)
    assert [boxes(result) for result in expected[13:15]] == [{}, {"a": WALK.boxes[14]}]
    answered = len(late.play(packets[:27], flush=False))
    assert not late.add("a", WALK.boxes[14], at=id_of(packets, 14)).pending
    assert comparable(late.play(packets[27:])) == comparable(expected[answered:])


def test_a_second_target_can_be_added_late_while_the_first_is_tracked(video):
    stream, packets = video(), walk_packets("h264", 3)
    stream.add("scenery", (200, 10, 50, 50))
    results = stream.play(packets[:30], flush=False)
    stream.add("a", WALK.boxes[18], at=id_of(packets, 18))
    results += stream.play(packets[30:])
    assert [(picture_index(each), each.outcome) for each in results] == [
        (i, TRACKED) for i in range(60)
    ]
    assert overlap(results[-1], WALK.boxes[-1]) > 0.6


@pytest.mark.parametrize("codec", ["h264", "h265"])
def test_a_late_add_reaches_a_picture_that_leads_an_open_gop(video, codec):
    stream, packets = video(codec), open_gop_packets(codec)
    assert id_of(packets, 17) > id_of(packets, 18)  # the keyframe, which is shown later
    stream.play(packets[:28], flush=False)
    assert not stream.add("a", WALK.boxes[17], at=id_of(packets, 17)).HasField("error")
    assert overlap(stream.play(packets[28:])[-1], WALK.boxes[-1]) > 0.6


def test_held_results_are_announced_and_closing_flushes_them(video):
    stream = video()
    stream.add("a", START)
    stream.send(frame=walk_packets("h264", 3)[0])
    assert stream.receive("held").frame_count == 1
    (last,) = stream.finish(close=True)
    assert boxes(last.frame_result) == {"a": START}


def test_a_half_close_flushes_held_results_and_a_cancellation_does_not(server, video):
    packets = walk_packets("h264", 3)
    half_closed, *cancelled = streams = [video() for _ in range(6)]
    for stream in streams:
        stream.add("a", START)
        answered = stream.play(packets[:9], flush=False)
    held, *flushed = half_closed.finish()
    assert held.held.frame_count == len(flushed) == 9 - len(answered) > 0
    assert {each.frame_result.outcome for each in flushed} == {TRACKED}

    for stream in cancelled:
        stream.cancel()
        saved = partial(call, server.address, "GetSession", session_id=stream.opened.session_id)
        wait_until(lambda saved=saved: not saved().session.connected)
        assert saved().session.frame_count == len(answered)


def test_decoding_goes_on_after_a_flush(video):
    stream, packets = video(), walk_packets("h264", 3)
    stream.add("a", START)
    results = stream.play(packets[:9]) + stream.play(packets[9:])
    assert [(picture_index(each), each.outcome) for each in results] == [
        (i, TRACKED) for i in range(60)
    ]


@pytest.mark.parametrize("b_frames", [0, 3])
def test_a_stream_that_starts_between_keyframes_waits_for_one(video, b_frames):
    stream = video()
    stream.add("a", WALK.boxes[20])
    results = stream.play(walk_packets("h264", b_frames)[15:30])
    assert [result.outcome for result in results] == [AWAITING] * 5 + [TRACKED] * 10
    assert boxes(results[5]) == {"a": WALK.boxes[20]}


@pytest.mark.parametrize("b_frames", [0, 3])
@pytest.mark.parametrize(
    ("mark", "outcome"), [(pb.DISCONTINUITY_GAP, TRACKED), (pb.DISCONTINUITY_RESTART, AWAITING)]
)
def test_a_gap_is_tracked_through_and_a_restart_waits_for_a_keyframe(
    video, b_frames, mark, outcome
):
    stream, packets = video(), walk_packets("h264", b_frames)
    stream.add("a", START)
    results = stream.play([*packets[:17], changed(packets[18], discontinuity=mark), *packets[19:]])
    assert [each.outcome for each in results] == [TRACKED] * 17 + [outcome] * 2 + [TRACKED] * 40
    assert overlap(results[-1], WALK.boxes[-1]) > 0.6


def test_tracking_goes_on_through_a_packet_cut_short(video):
    stream, packets = video(), list(walk_packets())
    data = packets[17].packet.data
    packets[17] = changed(packets[17], packet={"data": data[: len(data) // 2]})
    stream.add("a", START)
    results = stream.play(packets)
    assert [result.outcome for result in results] == [TRACKED] * 60
    assert overlap(results[-1], WALK.boxes[-1]) > 0.6


def test_what_is_no_packet_fails_without_disturbing_the_decoder(video):
    stream = video()
    stream.add("a", START)
    junk = [{"image": walk_jpegs()[0]}, {"packet": {"data": b"not annex b"}}, {}]
    for index, packet in enumerate(walk_packets()[:6]):
        assert stream.track(2 * index, **junk[index % 3]).outcome == pb.FRAME_OUTCOME_FAILED
        assert stream.track(2 * index + 1, packet=packet.packet).outcome == TRACKED


def test_decode_only_packets_get_no_result(video):
    stream, packets = video(), walk_packets()
    stream.add("a", WALK.boxes[5])
    lead_in = [changed(packet, packet={"decode_only": True}) for packet in packets[:5]]
    (result,) = stream.play([*lead_in, packets[5]])
    assert (result.frame_id, boxes(result)) == (5, {"a": WALK.boxes[5]})


def test_keeping_the_latest_skips_tracking_but_not_decoding(video):
    stream = video(overload_policy=pb.OVERLOAD_POLICY_KEEP_LATEST)
    stream.add("a", START)
    results = stream.play(walk_packets("h264", 3)[:19])
    assert list(map(picture_index, results)) == sorted(map(picture_index, results))
    assert {result.outcome for result in results} == {TRACKED, pb.FRAME_OUTCOME_SKIPPED}
    assert (len(results), results[0].outcome, results[-1].outcome) == (19, TRACKED, TRACKED)


@STREAMS
def test_a_resume_replays_from_a_keyframe_and_gives_the_same_boxes(
    server, dial, video, codec, b_frames
):
    packets = walk_packets(codec, b_frames)
    unbroken, broken = video(codec), video(codec)
    for stream in (unbroken, broken):
        stream.add("a", START)
    # The last three results are taken as lost on the way.
    received = broken.play(packets[:33], flush=False)[:-3]
    resumed = dial(server).open(broken.opened.session_id, pb.OPEN_MODE_RESUME)
    assert resumed.opened.resume == pb.RESUME_EXACT
    answered = {result.frame_id for result in received}
    replay = [changed(p, packet={"decode_only": p.frame_id in answered}) for p in packets[20:]]
    assert comparable(received + resumed.play(replay)) == comparable(unbroken.play(packets))
