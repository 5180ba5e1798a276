"""Several workers behind one address, and the limits that they share."""

import os
import signal
import sqlite3
from collections import Counter
from contextlib import closing

import grpc
import psutil
import pytest

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client import Client
from tests.support.servers import ServerProcess, wait_until
from tests.support.stubs import START, reason

EXHAUSTED = grpc.StatusCode.RESOURCE_EXHAUSTED


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    limits = {"max_sessions": 6, "max_targets": 2, "session_ttl": 1}
    with ServerProcess(tmp_path_factory.mktemp("workers"), workers=2, **limits) as server:
        yield server


@pytest.fixture
def pair(running):
    if running.process.poll() is not None:
        running.start()
    wait_until(lambda: running.metric("keepsight_sessions_active") == 0)
    return running


def test_the_sessions_of_one_client_spread_evenly(pair):
    def spread():
        with Client(pair.address, connect_timeout=60) as client:
            sessions = [client.session() for _ in range(6)]
            counts = Counter(session.worker for session in sessions)
            assert sorted(pair.samples("keepsight_sessions_active")) == sorted(counts.values())
        return list(counts.values())

    # One time in 256, every redial lands on the same worker and the session stays there.
    assert any(spread() == [3, 3] for _ in range(3))


def test_a_client_that_cannot_redial_is_never_turned_away(pair, dial):
    for redirects in (None, 8, None, 8, None, 8):
        assert dial(pair).open(redirects=redirects).opened.resume == pb.RESUME_CREATED


def test_sessions_past_the_limit_are_refused_until_one_closes(pair, dial):
    streams = [dial(pair).open() for _ in range(6)]
    extra = dial(pair)
    extra.send(open={})
    error = extra.failure()
    assert (error.code(), reason(error)) == (EXHAUSTED, "ERROR_REASON_TOO_MANY_SESSIONS")
    assert pair.metric("keepsight_session_opens_total", outcome="exhausted") == 1
    streams[0].finish(close=True)
    dial(pair).open()


def test_targets_past_the_limit_are_refused(pair, dial):
    stream = dial(pair).open()
    errors = [stream.add(name, START).error for name in "abc"]
    assert [error.status_code for error in errors] == [0, 0, EXHAUSTED.value[0]]
    assert len(stream.walk([0])[0].targets) == 2


def test_an_idle_session_expires_and_its_data_is_deleted(pair, dial):
    quiet, idle = dial(pair).open("quiet"), dial(pair).open("idle")
    idle.add("a", START)
    idle.walk([0])
    idle.finish()
    ids = "SELECT id FROM sessions UNION SELECT id FROM snapshots"
    with closing(sqlite3.connect(pair.log_path.parent / "sessions.db")) as db:
        wait_until(lambda: ("idle",) not in db.execute(ids).fetchall())
    late = dial(pair)
    late.send(open={"session_id": "idle", "mode": pb.OPEN_MODE_RESUME})
    assert late.failure().code() == grpc.StatusCode.NOT_FOUND
    assert quiet.add("a", START).durable


def test_a_client_that_stops_reading_is_slowed_and_then_dropped(pair):
    # Long target ids make large replies, which soon fill the connection.
    sent = 0

    def requests():
        nonlocal sent
        yield pb.TrackRequest(open={})
        for sent in range(1, 400_000):  # noqa: B007
            yield pb.TrackRequest(command={"target_id": "x" * 256, "remove": {}})

    options = [("grpc.http2.bdp_probe", 0)]
    with grpc.insecure_channel(pair.address, options) as channel:
        track = channel.stream_stream(
            "/keepsight.v1.TrackingService/Track", pb.TrackRequest.SerializeToString
        )
        call = track(requests(), 120)
        next(call)
        wait_until(lambda: pair.metric("keepsight_sessions_active") == 0)
        assert "stopped reading" in pair.log()
        assert pair.metric("keepsight_commands_total") < 20_000
        call.cancel()


def test_a_second_server_on_a_taken_port_says_so(pair):
    for taken in ({"listen": pair.address}, {"metrics_listen": pair.metrics_address}):
        second = ServerProcess(pair.log_path.parent / "second", **taken).start(wait=False)
        assert second.process.wait(60) == 1
        assert f"cannot listen on {next(iter(taken.values()))}" in second.log()


def test_workers_do_not_outlive_their_supervisor(pair):
    supervisor, *children = pair.pids()
    processes = list(map(psutil.Process, children))
    os.kill(supervisor, signal.SIGKILL)

    def ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(ended, processes)))
    pair.process.wait()
