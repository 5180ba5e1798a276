import subprocess
import sys
import threading

import cv2
import numpy as np
import pytest

import keepsight_client as sdk
from keepsight_client import Client, Frame, Outcome, State
from tests.client.footage import BOXES, JPEGS, PICTURES, is_on_target


def test_importing_the_sdk_loads_nothing_but_grpc_and_protobuf():
    heavy = "{'numpy', 'cv2', 'av', 'keepsight_trackers', 'keepsight_server'}"
    check = f"import sys, keepsight_client; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "[]\n"


def test_track_follows_a_target(session):
    receipt = session.add("car", BOXES[0])
    replies = [session.track(jpeg, time=100 + index / 25) for index, jpeg in enumerate(JPEGS[:10])]

    last = replies[-1]
    car = last.targets["car"]
    assert (receipt.durable, receipt.pending) == (True, True)
    assert (last.frame_id, last.size, last.outcome) == (9, (320, 240), Outcome.TRACKED)
    assert is_on_target(car.box, 9)
    assert (car.state, car.occluded, car.last_seen) == (State.TRACKING, False, last.time)
    assert last.time == pytest.approx(100.36)
    assert 0.5 < car.confidence <= 1
    assert last.timing.track > 0


def nv12(picture):
    luma, chroma = np.split(cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_I420), [len(picture)])
    return np.vstack([luma, chroma.reshape(2, -1).T.reshape(chroma.shape)])


FORMS = {
    "bgr": lambda picture: picture,
    "rgb view": lambda picture: Frame(picture[..., ::-1], pixel_format="rgb"),
    "bgra": lambda picture: cv2.cvtColor(picture, cv2.COLOR_BGR2BGRA),
    "column-major": np.asfortranarray,
    "grey": lambda picture: cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY),
    "nv12": lambda picture: Frame(nv12(picture), pixel_format="nv12"),
    "raw bytes": lambda picture: Frame(picture.tobytes(), pixel_format="bgr", size=(320, 240)),
    "imencode": lambda picture: cv2.imencode(".png", picture)[1],
    "bytearray": lambda picture: bytearray(cv2.imencode(".jpg", picture)[1]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_frame_is_tracked(server, form):
    with Client(server.address) as client, client.session() as session:
        session.add("car", np.array(BOXES[0], np.float32))
        *_, last = session.stream(map(FORMS[form], PICTURES[:6]))
    assert last.size == (320, 240)
    assert is_on_target(last.targets["car"].box, 5)


def test_stream_gives_what_track_gives_even_from_a_reused_buffer(client):
    def into_one_buffer():
        buffer = np.empty_like(PICTURES[0])
        for picture in PICTURES[:20]:
            buffer[:] = picture
            yield buffer

    with client.session() as one, client.session() as other:
        one.add("car", BOXES[0])
        other.add("car", BOXES[0])
        assert [reply.targets for reply in one.stream(into_one_buffer())] == [
            other.track(picture).targets for picture in PICTURES[:20]
        ]


def test_stream_reads_no_further_ahead_than_its_window(session):
    read = []
    for reply in session.stream((read.append(1) or jpeg for jpeg in JPEGS), window=3):
        assert len(read) <= reply.frame_id + 1 + 3
    assert len(read) == len(JPEGS)


def test_a_reply_does_not_wait_for_the_next_frame(session):
    answered = threading.Semaphore(0)

    def slow_camera():
        for jpeg in JPEGS[:3]:
            yield jpeg
            assert answered.acquire(timeout=30)

    assert len([answered.release() for _ in session.stream(slow_camera())]) == 3


def test_an_error_of_the_source_comes_after_the_replies_that_are_due(session):
    def failing():
        yield from JPEGS[:3]
        raise OSError("unplugged")

    replies = session.stream(failing())
    assert [next(replies).frame_id for _ in range(3)] == [0, 1, 2]
    with pytest.raises(OSError, match="unplugged"):
        next(replies)


def test_replies_of_a_stream_that_was_left_reach_no_later_call(session):
    replies = session.stream(JPEGS)
    next(replies)
    replies.close()
    assert session.track(JPEGS[0], time=77).time == 77


def test_commands_work_from_inside_a_stream(session):
    for reply in session.stream(JPEGS, window=4):
        if reply.frame_id == 10:
            session.add(
                "car", [value * 2 for value in BOXES[5]], at=np.int64(5), drawn_on=(640, 480)
            )
    assert is_on_target(reply.targets["car"].box, len(JPEGS) - 1)


def test_a_target_is_corrected_and_removed(session):
    session.add("car", (200, 20, 40, 40))
    session.track(JPEGS[0])
    session.correct("car", BOXES[1], forget=True)
    *_, last = session.stream(JPEGS[1:8])
    assert is_on_target(last.targets["car"].box, 7)

    session.remove("car")
    assert session.track(JPEGS[8]).outcome is Outcome.NO_TARGETS


def test_bad_input_raises_its_own_error_and_changes_nothing(session):
    session.add("car", BOXES[0])
    session.track(JPEGS[0])
    mistakes = [
        (sdk.InvalidFrameError, session.track, b""),
        (sdk.InvalidFrameError, session.track, JPEGS[1][: len(JPEGS[1]) // 2]),
        (sdk.InvalidFrameError, session.track, "frame.jpg"),
        (sdk.InvalidFrameError, session.track, None),
        (sdk.InvalidFrameError, session.track, PICTURES[1].astype(np.float32)),
        (sdk.InvalidFrameError, session.track, PICTURES[1].transpose(2, 0, 1)),
        (sdk.InvalidFrameError, session.track, Frame(JPEGS[1], time=float("nan"))),
        (sdk.InvalidFrameError, session.track, Frame(JPEGS[1], keyframe=True)),
        (sdk.InvalidFrameError, session.track, Frame(b"abc", pixel_format="bgr", size=(1.0, 1))),
        (sdk.InvalidBoxError, session.add, "van", (1, 2, 3)),
        (sdk.InvalidBoxError, session.add, "van", "1234"),
        (sdk.InvalidBoxError, session.add, "van", (1, 2, float("nan"), 4)),
        (sdk.InvalidBoxError, session.add, "van", (1, 2, 0, 4)),
        (sdk.DuplicateTargetError, session.add, "car", BOXES[0]),
        (sdk.UnknownTargetError, session.correct, "van", BOXES[0]),
        (sdk.UnknownTargetError, session.remove, "van"),
        (sdk.InvalidRequestError, session.add, 7, BOXES[0]),
    ]
    for error, call, *arguments in mistakes:
        with pytest.raises(error):
            call(*arguments)

    targets = session.track(JPEGS[1]).targets
    assert list(targets) == ["car"]
    assert is_on_target(targets["car"].box, 1)


def test_a_box_outside_its_frame_raises_with_the_reply_attached(session):
    session.add("car", BOXES[0])
    session.add("far", (900, 900, 10, 10))
    with pytest.raises(sdk.InvalidBoxError) as caught:
        session.track(JPEGS[0])
    assert (caught.value.reason, caught.value.target_id) == ("INVALID_BOX", "far")
    assert list(caught.value.reply.targets) == ["car"]


def test_bad_frames_of_a_stream_get_replies_in_their_place(session):
    session.add("car", BOXES[0])
    beyond_a_message = bytes(session._protocol.opened.limits.max_message_bytes + 1)

    replies = list(session.stream([JPEGS[0], b"noise", beyond_a_message, JPEGS[1]]))

    assert [bool(reply.error) for reply in replies] == [False, True, True, False]
    assert replies[2].error.reason == "FRAME_TOO_LARGE"
    assert is_on_target(replies[3].targets["car"].box, 1)


def test_keeping_the_latest_still_answers_every_frame_in_order(client):
    with client.session(keep_latest=True) as session:
        session.add("car", BOXES[0])
        replies = list(session.stream([JPEGS[0]] * 100))
    assert [reply.frame_id for reply in replies] == list(range(100))
    assert replies[-1].outcome is Outcome.TRACKED
    assert {reply.outcome for reply in replies} <= {Outcome.TRACKED, Outcome.SKIPPED}
