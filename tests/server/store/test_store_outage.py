"""Servers whose store goes down, goes back in time, fails over or fills up."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path

import grpc
import pytest
import redis

from keepsight.v1 import tracking_pb2 as pb
from tests.client.relay import Relay
from tests.support.programs import require_program
from tests.support.servers import RedisProcess, wait_until
from tests.support.stubs import START, WALK, call, overlap


def test_tracking_goes_on_while_the_store_is_down_and_then_catches_up(
    start_server, redis_server, dial
):
    server = start_server(store=redis_server.url)
    stays, leaves = dial(server).open("stays"), dial(server).open("leaves")
    redis_server.kill()
    for stream in (stays, leaves):
        added = stream.add("a", START)
        assert not (added.durable or added.HasField("error"))
        assert overlap(stream.walk(range(10))[-1], WALK.boxes[9]) > 0.6
    leaves.finish()
    assert server.metric("keepsight_store_up") == 0
    assert server.metric("keepsight_store_errors_total") > 0
    newcomer = dial(server)
    newcomer.send(open={})
    assert newcomer.failure().code() == grpc.StatusCode.UNAVAILABLE

    redis_server.start()  # empty
    with redis.Redis(host="127.0.0.1", port=redis_server.port) as store:
        for name in ("stays", "leaves"):
            key = f"keepsight:session:anonymous:{name}"
            wait_until(lambda key=key: store.hstrlen(key, "snapshot"))
    assert server.metric("keepsight_store_up") == 1
    assert stays.correct("a", START).durable
    resumed = dial(server).open("leaves", pb.OPEN_MODE_RESUME).opened
    assert (resumed.resume, len(resumed.targets)) == (pb.RESUME_EXACT, 1)


def test_an_older_save_takes_no_session_from_its_holder(start_server, redis_server, dial):
    server = start_server(store=redis_server.url)
    dial(server).open("taken over", holder_id="former").finish()
    dial(server).open("made anew").finish(close=True)
    redis_server.client.save()
    redis_server.client.set("keepsight:rewrite-lock", 1)  # so that this stays the last save
    streams = {
        "taken over": dial(server).open("taken over", pb.OPEN_MODE_RESUME, holder_id="present"),
        "made anew": dial(server).open("made anew"),
    }
    for stream in streams.values():
        stream.add("a", START)
        stream.walk(range(3))
    redis_server.kill()
    redis_server.start()
    for name, stream in streams.items():
        wait_until(lambda stream=stream: stream.correct("a", START).durable)
        key = f"keepsight:session:anonymous:{name}"
        wait_until(lambda key=key: redis_server.client.hstrlen(key, "snapshot") > 1000)
    former = dial(server)
    former.send(
        open={"session_id": "taken over", "mode": pb.OPEN_MODE_RECONNECT, "holder_id": "former"}
    )
    assert former.failure().code() == grpc.StatusCode.ABORTED


def test_a_worker_leaves_a_demoted_primary(start_server, redis_server, dial, tmp_path):
    with (
        RedisProcess(require_program("redis-server"), tmp_path) as successor,
        closing(Relay(redis_server.port)) as relay,
    ):
        server = start_server(store=f"redis://{relay.address}")
        stream = dial(server).open("gate")
        redis_server.client.replicaof("127.0.0.1", successor.port)
        wait_until(lambda: server.metric("keepsight_store_up") == 0)
        assert not stream.add("a", START).durable
        relay._server_port = successor.port  # as a DNS name would move: open connections stay
        wait_until(lambda: server.metric("keepsight_store_up") == 1)
        assert stream.add("b", START).durable
        assert successor.client.exists("keepsight:session:anonymous:gate")


def test_a_full_redis_refuses_only_new_sessions_and_recovers(start_server, redis_server, dial):
    server = start_server(store=redis_server.url)
    stays = dial(server).open("stays")
    for name in ("deleted", "resumed"):
        dial(server).open(name).finish()
    redis_server.client.config_set("maxmemory", 1)
    wait_until(lambda: server.metric("keepsight_store_up") == 0)
    newcomer = dial(server)
    newcomer.send(open={})
    assert "store is full" in newcomer.failure().details()
    assert stays.add("a", START).durable
    stays.finish()
    assert server.stop() == 0

    server.start()
    call(server.address, "DeleteSession", session_id="deleted")
    assert len(dial(server).open("stays", pb.OPEN_MODE_RESUME).opened.targets) == 1
    listed = call(server.address, "ListSessions").sessions
    assert [each.session_id for each in listed] == ["resumed", "stays"]
    redis_server.client.config_set("maxmemory", 0)
    assert dial(server).open().opened.resume == pb.RESUME_CREATED
    wait_until(lambda: server.metric("keepsight_store_up") == 1)


@pytest.mark.parametrize("filler", ["sessions", "another program"])
def test_sqlite_recovers_from_a_full_disk(filler, tmp_path):
    private = [require_program("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*private, "true"], capture_output=True).returncode:
        pytest.skip("this system lets no user mount a small disk")
    script = 'mount -t tmpfs -o size=24m tmpfs "$1" && exec "$2" "$3" "$1" "$4"'
    scenario = Path(__file__).with_name("full_disk_scenario.py")
    command = [*private, "sh", "-c", script, "sh", tmp_path, sys.executable, scenario, filler]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
