import math
import os
import signal
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from keepsight_client import (
    Client,
    Detection,
    Frame,
    FrameNotAvailableError,
    InvalidDetectionError,
    InvalidRequestError,
    InvalidSettingsError,
    Origin,
    Outcome,
    UnknownTargetError,
)
from keepsight_trackers.evaluation.drawing import backdrop
from tests.client.footage import BOXES, JPEGS, RATE, is_on_target

TREE = (240, 20, 40, 40)


def frames(start, stop, others=()):
    return [
        Frame(JPEGS[i], i / RATE, detections=[Detection(BOXES[i], 0.9, "car"), *others])
        for i in range(start, stop)
    ]


def last_reply(session, frames):
    return list(session.stream(frames))[-1]


def test_detections_with_their_frame_and_late_keep_one_target(session):
    for index in range(4):
        found = [Detection(np.float32(BOXES[index]), np.float32(0.9), "car")]
        session.track(JPEGS[index], time=index / RATE, detections=found)
    last_reply(session, [Frame(JPEGS[i], i / RATE) for i in range(4, 9)])

    receipt = session.detect([Detection(BOXES[5], label="car")], at=5)
    session.detect([Detection(BOXES[7], label="car")], at_time=7 / RATE)
    (target,) = session.track(JPEGS[9], time=9 / RATE).targets.values()

    assert (receipt.pending, receipt.durable) == (True, False)
    assert (target.id, target.label, target.origin) == ("auto-1", "car", Origin.DETECTOR)
    assert is_on_target(target.box, 9)
    with pytest.raises(FrameNotAvailableError):
        session.detect([], at_time=-60)


def test_a_pinned_target_and_the_callers_own_outlive_their_detections(client):
    with client.session(matching={"retire_seconds": 0.2}) as session:
        session.add("mine", (20, 180, 30, 30), label="bush")
        targets = last_reply(session, frames(0, 4, [Detection(TREE)])).targets
        (car,) = (each.id for each in targets.values() if each.label == "car")

        assert session.pin(car).durable
        empty = [Frame(JPEGS[i], i / RATE, detections=[]) for i in range(4, 30)]
        left = last_reply(session, empty).targets.values()

        assert len(targets) == 3
        assert {(each.id, each.label, each.origin) for each in left} == {
            ("mine", "bush", Origin.CALLER),
            (car, "car", Origin.PINNED),
        }
        with pytest.raises(UnknownTargetError):
            session.pin("nobody")


def test_new_targets_can_be_turned_off_and_the_setting_is_resumed(client):
    session = client.session(session_id="corrections", matching={"new_targets": False})
    session.add("mine", BOXES[0])
    session.detach()

    with client.resume("corrections") as session:
        assert list(last_reply(session, frames(0, 5, [Detection(TREE)])).targets) == ["mine"]
        assert client.get_session("corrections").matching == {"new_targets": 0}
    with pytest.raises(InvalidSettingsError, match="start_score must be"):
        client.session(matching={"start_score": 2})


BAD = {
    "NaN": [Detection((math.nan, 0, 9, 9))],
    "from 0 to 1": [Detection(TREE), Detection(TREE, 87)],
    "at most 1000": [Detection(TREE)] * 5000,
    "128 characters": [Detection(TREE, label="x" * 200)],
    "detection 0 must be": [Detection((1, 2, 3))],
    "a list of Detection": Detection(TREE),
}


def test_bad_detections_get_an_error_and_the_frame_is_still_tracked(session):
    session.add("mine", BOXES[0])
    for index, (cause, bad) in enumerate(BAD.items()):
        with pytest.raises(InvalidDetectionError, match=cause) as raised:
            session.track(JPEGS[2 * index], detections=bad)
        (streamed,) = session.stream([Frame(JPEGS[2 * index + 1], detections=bad)])
        with pytest.raises(InvalidDetectionError, match=cause):
            session.detect(bad, at=streamed.frame_id)

        assert raised.value.reply.outcome is Outcome.TRACKED
        assert is_on_target(streamed.targets["mine"].box, 2 * index + 1)
        assert [each.reason for each in streamed.failed_commands] == ["INVALID_DETECTION"]


def test_a_server_that_would_ignore_detections_is_called_too_old(session):
    session._protocol.opened.limits.ClearField("max_detections")  # as release 0.1.0 sends it

    for call in (
        lambda: session.track(JPEGS[0], detections=[]),
        lambda: last_reply(session, frames(0, 1)),
        lambda: session.detect([]),
        lambda: session.pin("a"),
        lambda: session.add("a", TREE, label="tree"),
    ):
        with pytest.raises(InvalidRequestError, match="too old"):
            call()
    assert session.track(JPEGS[0]).frame_id == 0


def test_a_crowd_fits_the_default_limits_and_the_weakest_past_them_are_left_out(server):
    picture = backdrop(800, 600, 0)
    grid = [(8 + 40 * (n % 20), 6 + 40 * (n // 20), 24, 28) for n in range(300)]
    crowd = [Detection(box, 1 - n / 10_000) for n, box in enumerate(grid)]
    left_out_before = server.metric("keepsight_detections_left_out_total")
    with Client(server.address, timeout=150) as client:
        session = client.session(session_id="crowd")
        replies = [session.track(picture, detections=crowd) for _ in range(3)]
        session.detach()
        with client.resume("crowd") as session:
            assert (session.resumed, len(session.resumed_targets)) == ("EXACT", 256)

    assert (len(replies[-1].targets), replies[-1].left_out) == (256, 44)
    assert max(each.box.y for each in replies[-1].targets.values()) < grid[260][1] - 20
    left_out = server.metric("keepsight_detections_left_out_total") - left_out_before
    assert left_out == sum(each.left_out for each in replies)


def test_detections_wait_for_no_store_and_their_targets_outlive_a_kill(start_server, tmp_path):
    server = start_server()
    with (
        Client(server.address, timeout=150, reconnect_timeout=150) as client,
        client.session() as session,
    ):
        with closing(sqlite3.connect(tmp_path / "sessions.db")) as database:
            database.execute("BEGIN IMMEDIATE")  # nothing can be saved from here on
            before = last_reply(session, frames(0, 5)).targets
            session.detect([Detection(BOXES[4], 0.9, "car")], at=4)
            os.kill(int(session.worker.rpartition(":")[2]), signal.SIGKILL)
        replies = list(session.stream(frames(5, 12, [Detection(TREE)])))

    after = dict(replies[-1].targets)
    assert list(before) == ["auto-1"]
    assert is_on_target(after.pop("auto-1").box, 11)
    (new,) = after
    assert new.startswith("auto-") and not new.removeprefix("auto-").isdecimal()
    assert not any(each.failed_commands for each in replies)
    assert server.metric("keepsight_detection_batches_total", outcome="late") == 1
