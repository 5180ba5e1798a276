import contextlib

import pytest

from keepsight_client import DeadlineError, UnavailableError
from keepsight_client.sources import open_source
from keepsight_client.streaming import resend_buffer
from tests.client.footage import BOXES, JPEGS, is_on_target, write_video
from tests.client.relay import Relay


@pytest.fixture
def relay(server):
    with contextlib.closing(Relay(server.port)) as relay:
        yield relay


@pytest.mark.parametrize(
    "video",
    [None, {}, {"b_frames": 3}, {"codec": "libx265", "b_frames": 3}],
    ids=["jpeg", "h264", "h264 with B-frames", "h265 with open groups"],
)
def test_cuts_cost_no_reply_and_repeat_none(connect, relay, tmp_path, video):
    source = None if video is None else open_source(write_video(tmp_path / "video.mp4", **video))
    replies = []
    with connect(relay.address).session(codec=source and source.codec) as session:
        session.add("car", BOXES[0])
        for reply in session.stream(source or JPEGS, window=3):
            replies.append(reply)
            if len(replies) in (1, 9, 16, 30, 37):
                relay.cut()

    assert relay.connection_count >= 5
    assert sorted(reply.frame_id for reply in replies) == list(range(len(BOXES)))
    for index, reply in enumerate(replies):
        assert is_on_target(reply.targets["car"].box, index)


def test_a_late_box_reaches_video_from_before_a_cut(connect, relay, tmp_path):
    packets = list(open_source(write_video(tmp_path / "video.mp4")))
    with connect(relay.address).session(codec="h264") as session:
        list(session.stream(packets[:25]))
        relay.cut()
        session.add("car", BOXES[3], at=3)
        last = list(session.stream(packets[25:]))[-1]
        assert session.resumed == "EXACT"
    assert is_on_target(last.targets["car"].box, 39)


def test_a_resume_that_cannot_replay_its_video_says_so(connect, relay, tmp_path, monkeypatch):
    packets = list(open_source(write_video(tmp_path / "video.mp4")))
    monkeypatch.setattr(resend_buffer, "_MAX_REPLAY_BYTES", len(packets[0].data))
    with connect(relay.address).session(codec="h264") as session:
        session.add("car", BOXES[0])
        list(session.stream(packets[:8]))
        relay.cut()
        outcomes = [reply.outcome for reply in session.stream(packets[8:11])]
        assert session.resumed == "AT_NEXT_KEYFRAME"
    assert outcomes == ["AWAITING_KEYFRAME", "AWAITING_KEYFRAME", "TRACKED"]


def test_each_session_has_a_connection_of_its_own(connect, relay):
    client = connect(relay.address)
    with client.session(), client.session():
        assert relay.connection_count == 2


def test_a_session_is_usable_again_after_an_outage_past_its_deadline(connect, relay):
    client = connect(relay.address, reconnect_timeout=3)
    with client.session() as session:
        session.add("car", BOXES[0])
        session.track(JPEGS[0])
        relay.refusing = True
        relay.cut()
        with pytest.raises(UnavailableError, match=relay.address):
            session.track(JPEGS[1])

        relay.refusing = False
        reply = session.track(JPEGS[2])
    assert reply.frame_id == 2
    assert is_on_target(reply.targets["car"].box, 2)


def test_a_late_reply_is_not_mistaken_for_the_next(connect, relay):
    with connect(relay.address, timeout=2).session() as session:
        relay.flowing.clear()
        with pytest.raises(DeadlineError):
            session.track(JPEGS[0], time=1)

        relay.flowing.set()
        assert session.track(JPEGS[1], time=2).time == 2
