"""Frames that kill the worker that handles them."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from keepsight_client import Client, InvalidFrameError
from keepsight_server.errors import Refusal
from keepsight_server.media.frames import EncodedFrame, Payload
from keepsight_server.runtime.crash_guard import CrashGuard
from keepsight_server.runtime.crashes import FrameMark, FramesInProgress, session_digest
from keepsight_server.store import Key
from tests.support.servers import ServerProcess
from tests.support.stubs import START, TIMEOUT, walk_jpegs

DIGEST = session_digest(Key("alice", "gate"), 1)


def test_a_frame_is_refused_after_two_crashes_and_its_neighbour_is_not(tmp_path):
    server = ServerProcess(tmp_path, warm_trackers="kcf")
    server.command = [sys.executable, str(Path(__file__).with_name("crashing_server.py"))]
    first, second, third = walk_jpegs()[:3]
    with (
        server,
        Client(server.address, timeout=TIMEOUT, reconnect_timeout=TIMEOUT) as client,
        ThreadPoolExecutor(1) as thread,
    ):
        culprit, neighbour = client.session(tracker="kcf"), client.session(tracker="kcf")
        for session in (culprit, neighbour):
            session.add("a", START)
            session.track(first)
        slow = thread.submit(neighbour.track, second + b"SLOW")
        with pytest.raises(InvalidFrameError, match="crashed twice"):
            culprit.track(second + b"POISON")
        assert "a" in slow.result().targets
        assert "a" in culprit.track(third).targets
        assert server.metric("keepsight_worker_restarts_total") == 2


def test_only_the_frame_in_hand_is_noted():
    in_progress = FramesInProgress()
    guard = CrashGuard(in_progress, DIGEST, [])

    def two_frames():
        guard.note_frame(EncodedFrame(7, 0.0, Payload.IMAGE, b"first"))
        guard.note_frame(EncodedFrame(8, 0.0, Payload.IMAGE, b"second"))

    assert guard.watch(lambda: two_frames() or in_progress.take_marks()) == {DIGEST: (8, 6)}
    guard.watch(two_frames)
    assert in_progress.take_marks() == {}


def test_crashes_on_different_frames_condemn_nothing():
    guard = CrashGuard(FramesInProgress(), DIGEST, [FrameMark(number, 4) for number in range(20)])
    for number, isolated_after in ((19, True), (20, False)):
        frame = EncodedFrame(number, 0.0, Payload.IMAGE, b"data")
        assert guard.check(frame) is None
        guard.watch(lambda frame=frame: guard.note_frame(frame))
        assert guard.needs_isolation == isolated_after


def test_a_session_whose_every_frame_crashes_is_given_up():
    crashes = [FrameMark(number // 2, 4) for number in range(6)]
    CrashGuard(FramesInProgress(), DIGEST, crashes[:5])
    with pytest.raises(Refusal, match="keeps crashing"):
        CrashGuard(FramesInProgress(), DIGEST, crashes)
