"""The SDK's caller sees one reply per frame, whatever happens to the connection or the server."""

import os
import signal
import socket
import threading
from contextlib import suppress

import pytest

from keepsight_client import Client, Frame
from keepsight_trackers import Box
from tests.support.programs import require_program
from tests.support.servers import ProxyProcess, wait_until
from tests.support.stubs import START, WALK, walk_jpegs, walk_packets

PATIENT = {"timeout": 120, "connect_timeout": 120, "reconnect_timeout": 120}


class Cable:
    """Forwards loopback connections to a server, until they are cut."""

    def __init__(self, port):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._ends = []
        threading.Thread(target=self._accept, args=(port,), daemon=True).start()

    def cut(self):
        ends, self._ends = self._ends, []
        for end in ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._ends.append(self._listener)
        self.cut()

    def _accept(self, port):
        with suppress(OSError), self._listener:
            while True:
                pair = self._listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                self._ends += pair
                for ends in (pair, pair[::-1]):
                    threading.Thread(target=self._forward, args=ends, daemon=True).start()

    @staticmethod
    def _forward(source, sink):
        with suppress(OSError), source:
            while data := source.recv(1 << 16):
                sink.sendall(data)


def walk(codec):
    if codec is None:
        return walk_jpegs()
    packets = [frame.packet for frame in walk_packets(codec, 3)]
    return [Frame(p.data, p.presentation_time_us / 1e6, keyframe=p.keyframe) for p in packets]


def run(address, codec=None, faults=None):
    """Tracks WALK. `faults` maps a number of replies to what is then done to the session."""
    replies, resumes = [], set()
    with Client(address, **PATIENT) as client, client.session(codec=codec) as session:
        session.add("a", START)
        for reply in session.stream(walk(codec), window=6):
            replies.append(reply)
            resumes.add(session.resumed)
            (faults or {}).get(len(replies), lambda _: None)(session)
    return [(reply.frame_id, reply.targets) for reply in replies], resumes


def worker_pid(session):
    return int(session.worker.rpartition(":")[2])


def assert_followed(replies, expected):
    assert [frame_id for frame_id, _ in replies] == [frame_id for frame_id, _ in expected]
    assert all("a" in targets for _, targets in replies)
    assert Box(*replies[-1][1]["a"].box).iou(WALK.boxes[-1]) > 0.5


@pytest.mark.parametrize("codec", [None, "h264"])
def test_a_cut_connection_changes_nothing(server, codec):
    cable = Cable(server.port)
    try:
        replies, resumes = run(cable.address, codec, dict.fromkeys((9, 31), lambda _: cable.cut()))
    finally:
        cable.close()
    assert "EXACT" in resumes
    assert replies == run(server.address, codec)[0]


def test_a_restart_changes_nothing_and_a_dead_worker_is_replaced(start_server):
    server = start_server()
    expected, _ = run(server.address, "h264")

    def restart(_):
        server.stop()
        server.start(wait=False)

    assert run(server.address, "h264", {25: restart}) == (expected, {"CREATED", "EXACT"})

    kill = {25: lambda session: os.kill(worker_pid(session), signal.SIGKILL)}
    replies, resumes = run(server.address, "h264", kill)
    assert resumes & {"FROM_SNAPSHOT", "FROM_BOXES"}
    assert_followed(replies, expected)
    assert server.metric("keepsight_worker_restarts_total") == 1


def test_sessions_move_between_replicas_behind_haproxy(start_server, redis_server, tmp_path):
    haproxy = require_program("haproxy")
    servers = [start_server(store=redis_server.url) for _ in range(2)]

    def holder(session):
        (found,) = (
            s for s in servers if s.process.poll() is None and worker_pid(session) in s.pids()
        )
        return found

    def restart(session):
        stopped = holder(session)
        stopped.stop()
        stopped.start()

    with ProxyProcess(haproxy, tmp_path, servers) as proxy:
        with Client(proxy.address, **PATIENT) as client:
            sessions = [client.session() for _ in range(4)]
            assert {holder(session) for session in sessions} == set(servers)
            assert len(client.list_sessions()) == 4
        wait_until(lambda: not any(s.metric("keepsight_sessions_active") for s in servers))

        expected, _ = run(proxy.address)
        assert run(proxy.address, faults={20: restart}) == (expected, {"CREATED", "EXACT"})
        replies, resumes = run(proxy.address, faults={30: lambda session: holder(session).kill()})
        assert resumes & {"FROM_SNAPSHOT", "FROM_BOXES"}
        assert_followed(replies, expected)
