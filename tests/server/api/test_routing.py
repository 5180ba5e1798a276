"""Calls that land on another server than the one that holds their session, over both stores."""

import uuid
from contextlib import ExitStack
from itertools import islice

import grpc
import pytest

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client import (
    AuthenticationError,
    Client,
    LimitError,
    ReadOnlyError,
    SessionNotFoundError,
)
from tests.client.feeder import Feeder, picture_index
from tests.client.footage import BOXES, JPEGS, is_on_target, nearest_picture
from tests.support.programs import require_program
from tests.support.servers import RedisProcess, ServerProcess, wait_until
from tests.support.stubs import box_message, call

TOKENS = "alice:alice-token,alice: alice-viewer  read-only,bob:bob-token,carol:carol-token"
ALICE = [("authorization", "Bearer alice-token")]


@pytest.fixture(scope="module", params=["sqlite", "redis"])
def servers(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    settings = {"tokens": TOKENS, "max_watchers": 3, "stall_timeout": 2, "session_ttl": 6}
    with ExitStack() as stack:
        if request.param == "redis":
            store = stack.enter_context(RedisProcess(require_program("redis-server"), folder))
            settings["store"] = store.url
        yield [stack.enter_context(ServerProcess(folder, **settings)) for _ in range(2)]


@pytest.fixture
def connect(servers):
    with ExitStack() as stack:
        yield lambda number, token="alice-token": stack.enter_context(
            Client(servers[number].address, token=token, timeout=150)
        )


def control(server, session_id, request_id, target_id, **action):
    command = pb.Command(target_id=target_id, **action)
    fields = {"session_id": session_id, "request_id": request_id, "command": command}
    return call(server.address, "Control", ALICE, **fields).result


def test_every_call_reaches_a_session_on_the_other_server(servers, connect):
    console = connect(1)
    with Feeder(servers[0].address, token="alice-token") as feeder:
        feeder.later_reply()
        picture = console.get_picture(feeder.id)
        assert nearest_picture(picture.jpeg) == picture_index(picture.frame_id)
        box = BOXES[picture_index(picture.frame_id)]
        assert console.control(feeder.id).add("car", box, at=picture.frame_id).durable

        replies = console.watch(feeder.id, preview_size=(160, 120))
        reply = next(x for x in replies if x.picture and not x.targets["car"].catching_up)
        assert nearest_picture(reply.picture.jpeg) == picture_index(reply.frame_id)
        assert is_on_target(reply.targets["car"].box, picture_index(reply.frame_id))
        assert reply == wait_until(lambda: feeder.replies.get(reply.frame_id))
        kinds = [each.kind for each in islice(console.events(session_id=feeder.id), 2)]
        assert kinds == ["SESSION_OPENED", "TARGET_STARTED"]
        assert 1 < wait_until(lambda: console.get_session(feeder.id).frame_rate) <= 50


@pytest.mark.parametrize("how", ["detached", "taken over"])
def test_a_watch_follows_its_session_from_server_to_server(connect, how):
    session = connect(0).session()
    session.add("car", BOXES[0])
    watches = [connect(number).watch(session.id) for number in (0, 1)]
    for turn in range(1, 4):
        sent = list(session.stream(JPEGS[turn * 5 - 5 : turn * 5]))
        for watch in watches:
            seen = list(islice(watch, 5))
            assert seen == sent and not any(reply.missed for reply in seen)
        if how == "detached":
            session.detach()
        else:  # the record has to know of these frames, or their ids would be used again
            wait_until(lambda: connect(turn % 2).get_session(session.id).frame_count == turn * 5)  # noqa: B023
        session = connect(turn % 2).resume(session.id)
    connect(0).delete_session(session.id)
    assert [list(watch) for watch in watches] == [[], []]


def test_a_retry_is_answered_and_not_done_again_wherever_the_session_is(servers, connect):
    session = connect(0).session()
    add = {"add": pb.Add(box=box_message(BOXES[0]))}
    first = control(servers[1], session.id, "one", "car", **add)
    assert first.durable and first.request_id == "one"
    assert control(servers[0], session.id, "one", "car", **add) == first
    duplicate = control(servers[0], session.id, "two", "car", **add)
    assert duplicate.error.reason == pb.ERROR_REASON_DUPLICATE_TARGET
    assert control(servers[1], session.id, "one", "car", remove=pb.Remove()).durable  # no retry
    for number in range(100):
        control(servers[1], session.id, f"detect {number}", "", detect=pb.Detections())

    session.detach()
    assert control(servers[0], session.id, "one", "car", **add) == first
    with connect(1).resume(session.id) as resumed:
        assert control(servers[0], session.id, "one", "car", **add) == first
        assert not resumed.track(JPEGS[0]).targets


def test_the_limit_on_watchers_holds_over_both_servers(connect):
    with connect(0).session() as session:
        watches = [connect(number).watch(session.id) for number in (0, 1, 1)]
        with pytest.raises(LimitError, match="3 watchers"):
            connect(0).watch(session.id)
        watches.pop().close()

        def is_let_in():
            try:
                return connect(0).watch(session.id)
            except LimitError:
                return None

        assert wait_until(is_let_in)


@pytest.mark.parametrize("number", [0, 1])
def test_no_call_reaches_another_principals_session(connect, number):
    name = str(uuid.uuid4())
    with connect(0).session(session_id=name) as session:
        session.add("car", BOXES[0])
        session.track(JPEGS[0])
        bob, nobody = connect(number, "bob-token"), connect(number, "wrong")
        calls = [
            lambda client: client.watch(name, recent=True),
            lambda client: client.get_picture(name),
            lambda client: client.control(name).remove("car"),
            lambda client: client.delete_session(name),
        ]
        for attempt in calls:
            with pytest.raises(SessionNotFoundError):
                attempt(bob)
        for attempt in (*calls, Client.events, Client.get_caller):
            with pytest.raises(AuthenticationError):
                attempt(nobody)
        opened = next(connect(number).events(session_id=name))
        assert not list(bob.events(session_id=name, follow=False))
        assert name not in {each.session_id for each in bob.events(follow=False)}

        with connect(0, "bob-token").session(session_id=name) as namesake:
            replies = bob.watch(name)
            assert "car" in session.track(JPEGS[1]).targets
            assert namesake.track(JPEGS[20]) == next(replies)
            assert bob.get_picture(name).jpeg == JPEGS[20]
            bob.delete_session(name)
        assert next(connect(number).events(session_id=name)) == opened


def test_a_read_only_token_looks_at_everything_and_changes_nothing(servers, connect):
    viewer = connect(1, "alice-viewer")
    assert [(x.principal, x.read_only) for x in (viewer.get_caller(), connect(1).get_caller())] == [
        ("alice", True),
        ("alice", False),
    ]
    with connect(0).session() as session:
        session.add("car", BOXES[0])
        replies = viewer.watch(session.id)
        for attempt in (
            viewer.session,
            lambda: viewer.resume(session.id),
            lambda: viewer.control(session.id).remove("car"),
            lambda: viewer.control(session.id).detect([]),
            lambda: viewer.delete_session(session.id),
        ):
            with pytest.raises(ReadOnlyError):
                attempt()
        assert session.track(JPEGS[0]) == next(replies)
        assert viewer.get_picture(session.id).jpeg == JPEGS[0]
        assert next(viewer.events(session_id=session.id)).kind == "SESSION_OPENED"
        assert viewer.get_session(session.id).target_count == 1
    with pytest.raises(grpc.RpcError) as refused:
        call(servers[0].address, "Control", [("authorization", "Bearer alice-viewer")])
    assert refused.value.code() == grpc.StatusCode.PERMISSION_DENIED


def test_a_camera_stalls_comes_back_is_abandoned_and_expires(servers, connect):
    console, session = connect(1, "carol-token"), connect(0, "carol-token").session()
    events = (each for each in console.events() if each.kind != "TARGET_STARTED")
    session.add("car", BOXES[0])
    session.track(JPEGS[0])
    replies = console.watch(session.id)
    assert [each.kind for each in islice(events, 2)] == ["SESSION_OPENED", "CAMERA_STALLED"]
    (info,) = wait_until(lambda: console.list_sessions(stalled=True))
    assert info.connected and info.frame_rate == 0
    wait_until(lambda: all(each.metric("keepsight_sessions_stalled") for each in servers))

    sent = []
    wait_until(lambda: sent.append(session.track(JPEGS[0])) or console.list_sessions(stalled=False))
    assert next(events).kind == "CAMERA_CAME_BACK"
    session.detach()
    assert [(each.kind, each.target_id, each.cause) for each in islice(events, 3)] == [
        ("CAMERA_STALLED", None, None),
        ("TARGET_ENDED", "car", "EXPIRED"),
        ("SESSION_CLOSED", None, "EXPIRED"),
    ]
    assert list(replies) == sent
