"""Session slots, detached sessions and open files."""

import shlex

import grpc
import psutil
import pytest

from keepsight.v1 import tracking_pb2 as pb
from tests.support.servers import ServerProcess, wait_until
from tests.support.stubs import call

EXHAUSTED = grpc.StatusCode.RESOURCE_EXHAUSTED


def token(name):
    return [("authorization", f"Bearer {name}-token")]


def open_until_refused(dial, server, **options):
    """Returns the streams that opened, and the text of the refusal."""
    streams = []
    with pytest.raises(grpc.RpcError) as caught:
        while len(streams) < 200:
            streams.append(dial(server, **options).open())
    assert caught.value.code() == EXHAUSTED
    return streams, caught.value.details()


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    tokens = ",".join(f"{name}:{name}-token" for name in ("alice", "bob", "carol", "dave", "erin"))
    folder = tmp_path_factory.mktemp("limits")
    with ServerProcess(folder, tokens=tokens, max_sessions=20, max_detached_sessions=3) as server:
        yield server


@pytest.fixture
def shared(running):
    wait_until(lambda: running.metric("keepsight_sessions_active") == 0)
    return running


def test_one_principal_leaves_session_slots_for_the_others(shared, dial):
    dial(shared, metadata=token("alice")).open("away", holder_id="mine").finish()
    greedy, why = open_until_refused(dial, shared, metadata=token("alice"))
    assert len(greedy) == 18 and "other principals" in why
    with pytest.raises(grpc.RpcError, match="other principals"):
        returning = dial(shared, metadata=token("alice"))
        returning.open("away", pb.OPEN_MODE_RECONNECT, holder_id="mine")
    assert len(open_until_refused(dial, shared, metadata=token("bob"))[0]) == 1
    last, why = open_until_refused(dial, shared, metadata=token("carol"))
    assert len(last) == 1 and "limit of 20 sessions" in why


def test_detached_sessions_stop_only_their_principals_new_sessions(shared, dial):
    def dave():
        return dial(shared, metadata=token("dave"))

    for name in "abc":
        dave().open(name).finish()
    streams, why = open_until_refused(dial, shared, metadata=token("dave"))
    assert not streams and "3 detached sessions" in why
    dial(shared, metadata=token("erin")).open()
    resumed = dave().open("a", pb.OPEN_MODE_CREATE_OR_RESUME)
    assert resumed.opened.resume == pb.RESUME_EXACT
    resumed.finish()
    call(shared.address, "DeleteSession", token("dave"), session_id="b")
    assert dave().open().opened.resume == pb.RESUME_CREATED


def test_open_files_are_raised_to_the_hard_limit_and_refused_there_with_the_cause(tmp_path, dial):
    server = ServerProcess(tmp_path)
    limits = "ulimit -Sn 64 && ulimit -Hn 128"
    server.command = ["sh", "-c", f"{limits} && exec {shlex.join(server.command)}"]
    with server:
        streams, why = open_until_refused(dial, server)
        assert len(streams) > 64 and "open files" in why
        assert "open files" in server.log()
        worker = psutil.Process(int(streams[0].opened.worker.rpartition(":")[2]))
        for stream in streams[:10]:
            stream.cancel()
        wait_until(lambda: worker.num_fds() < 92)
        assert dial(server).open().opened.resume == pb.RESUME_CREATED
