"""One client's trouble stays its own. The server is embedded, so that a test can cause some."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client import Client
from keepsight_server.process import worker
from keepsight_server.process.embedded import embedded_server
from keepsight_server.session.session import Session
from tests.client.relay import Relay
from tests.support.servers import wait_until
from tests.support.stubs import START, TIMEOUT, WALK, Stream, call, overlap, walk_jpegs


def test_slow_sessions_stall_neither_another_nor_health_nor_the_listing(monkeypatch):
    stuck, release, handle = threading.Semaphore(0), threading.Event(), Session.handle_frame

    def stick(session, frame, **options):
        if session.session_id.startswith("slow"):
            stuck.release()
            release.wait(TIMEOUT)
        return handle(session, frame, **options)

    monkeypatch.setattr(Session, "handle_frame", stick)
    with embedded_server() as address, Client(address) as client, ThreadPoolExecutor(3) as threads:
        slow = [client.session(session_id=f"slow {number}") for number in range(3)]
        try:
            for session in slow:
                session.add("a", START)
            answers = [threads.submit(session.track, walk_jpegs()[0]) for session in slow]
            assert all(stuck.acquire(timeout=TIMEOUT) for _ in slow)
            for _ in range(3):  # long enough for their saves to fall due, too
                assert [each.connected for each in client.list_sessions()] == [True] * 3
            with client.session() as other:
                other.add("a", START)
                assert len(list(other.stream(walk_jpegs()[:10]))) == 10
            assert client.health()
            assert not any(answer.done() for answer in answers)
        finally:
            release.set()
        assert all(answer.result().targets["a"].box == START for answer in answers)


@pytest.mark.parametrize("ending", ["close", "half-close", "cancel", "delete", "take over"])
def test_an_ended_session_is_freed_without_the_garbage_collector(monkeypatch, ending):
    sessions, close = [], Session.close
    monkeypatch.setattr(Session, "close", lambda s: sessions.append(weakref.ref(s)) or close(s))
    with embedded_server("kcf") as address, Stream(address) as stream, Stream(address) as heir:
        stream.open("gate", settings={"tracker": "kcf"}).add("a", START)
        stream.walk(range(3))
        gc.disable()
        try:
            {
                "close": lambda: stream.finish(close=True),
                "half-close": stream.finish,
                "cancel": stream.cancel,
                "delete": lambda: call(address, "DeleteSession", session_id="gate"),
                "take over": lambda: heir.open("gate", pb.OPEN_MODE_RESUME),
            }[ending]()
            assert wait_until(lambda: sessions and sessions[0]() is None, timeout=20)
        finally:
            gc.enable()


def test_a_client_that_vanishes_is_dropped_and_its_session_saved(monkeypatch):
    for name in ("keepalive_time_ms", "keepalive_timeout_ms", "http2.ping_timeout_ms"):
        monkeypatch.setitem(worker._OPTIONS, f"grpc.{name}", worker._OPTIONS[f"grpc.{name}"] // 10)
    with (
        embedded_server() as address,
        closing(Relay(int(address.rpartition(":")[2]))) as relay,
        Stream(relay.address) as vanishing,
        Stream(address) as heir,
    ):
        vanishing.open("gate").add("a", START)
        vanishing.walk(range(5))
        relay.flowing.clear()  # the connection stays open, and nothing crosses it
        wait_until(lambda: not call(address, "GetSession", session_id="gate").session.connected)
        assert heir.open("gate", pb.OPEN_MODE_RESUME).opened.resume == pb.RESUME_EXACT
        assert overlap(heir.walk([5])[0], WALK.boxes[5]) > 0.7
