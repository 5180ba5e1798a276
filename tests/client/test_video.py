import dataclasses

import pytest

from keepsight_client import Client, InvalidFrameError, Outcome
from keepsight_client.sources import open_source
from tests.client.footage import BOXES, JPEGS, RATE, is_on_target, write_video


def packets_of(tmp_path, **options):
    return list(open_source(write_video(tmp_path / "video.mp4", **options)))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.mp4", {}),
        ("reordered.mp4", {"b_frames": 3}),
        ("reordered.ts", {"b_frames": 2}),
        ("h265.mkv", {"codec": "libx265", "b_frames": 3}),
        ("phone.mp4", {"rotation": 90}),
        ("other-way.mov", {"rotation": 270, "codec": "mpeg4"}),
        ("trimmed.mp4", {"hidden": 4, "b_frames": 2, "rotation": 180}),
        ("trimmed-plain.mp4", {"hidden": 4}),
        ("untimed.h264", {"b_frames": 2}),
        ("untimed.avi", {"b_frames": 2}),
        ("jpegs.avi", {"codec": "mjpeg"}),
        ("old.mpg", {"codec": "mpeg1video"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_box_belongs_to_the_picture_that_a_viewer_sees(server, tmp_path, name, options):
    first = options.get("hidden", 0)
    with (
        open_source(write_video(tmp_path / name, **options)) as video,
        Client(server.address) as client,
        client.session(codec=video.codec, rotation=video.rotation) as session,
    ):
        session.add("car", BOXES[first])
        replies = list(session.stream(video, window=1))

    times = [index / RATE for index in range(len(BOXES) - first)]
    assert [reply.time for reply in replies] == pytest.approx(times)
    for index, reply in enumerate(replies, first):
        assert reply.size == (320, 240)
        assert is_on_target(reply.targets["car"].box, index)


def test_track_takes_packets_one_at_a_time(client, tmp_path):
    with client.session(codec="h264") as session:
        session.add("car", BOXES[0])
        replies = [session.track(packet) for packet in packets_of(tmp_path)[:12]]
        with pytest.raises(InvalidFrameError, match="takes packets"):
            session.track(JPEGS[0])
    assert is_on_target(replies[-1].targets["car"].box, 11)


def test_track_says_that_b_frames_need_stream(client, tmp_path):
    packets = packets_of(tmp_path, b_frames=2)
    with client.session(codec="h264") as session:
        session.add("car", BOXES[0])
        for packet in packets[:2]:
            with pytest.raises(InvalidFrameError, match="use `stream`"):
                session.track(packet)


def test_video_may_be_streamed_in_pieces(client, tmp_path):
    packets = packets_of(tmp_path)
    with client.session(codec="h264") as session:
        session.add("car", BOXES[0])
        replies = [*session.stream(packets[:5]), *session.stream(packets[5:15])]
    assert {reply.outcome for reply in replies} == {Outcome.TRACKED}


def test_a_restart_waits_for_the_next_keyframe(client, tmp_path):
    packets = packets_of(tmp_path)
    restarted = dataclasses.replace(packets[8], gap=True, clock_jump=True)
    damaged = [*packets[:7], restarted, *packets[9:12]]
    with client.session(codec="h264") as session:
        session.add("car", BOXES[0])
        outcomes = [reply.outcome for reply in session.stream(damaged)]
    assert outcomes[6:] == ["TRACKED", *["AWAITING_KEYFRAME"] * 2, "TRACKED", "TRACKED"]
