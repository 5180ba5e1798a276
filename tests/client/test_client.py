import asyncio
import gc
import inspect
import uuid

import pytest

import keepsight_client as sdk
from keepsight_client import AsyncClient, Resume
from keepsight_trackers import DEFAULT_TRACKER, describe_trackers
from tests.client.footage import BOXES, JPEGS, is_on_target
from tests.support.servers import free_port


@pytest.fixture
def name():
    return f"камера {uuid.uuid4()}"


def test_health_and_trackers(client):
    trackers = {tracker.name: tracker for tracker in client.list_trackers()}

    assert client.health()
    assert [name for name, tracker in trackers.items() if tracker.default] == [DEFAULT_TRACKER]
    for known in describe_trackers():
        defaults = [(p.name, p.default, type(p.default)) for p in trackers[known.name].parameters]
        assert defaults == [(p.name, p.default, type(p.default)) for p in known.parameters]


def test_bad_settings_say_what_is_valid(client):
    with pytest.raises(sdk.InvalidSettingsError, match=DEFAULT_TRACKER):
        client.session("nonesuch")
    with pytest.raises(sdk.InvalidSettingsError, match="nonesuch"):
        client.session(parameters={"nonesuch": 1})
    with pytest.raises(sdk.InvalidSettingsError, match="h265"):
        client.session(codec="vp9")


def test_a_detached_session_is_resumed_by_its_id(client, name):
    with client.session(session_id=name, labels={"site": "north"}) as session:
        session.add("car", BOXES[0])
        list(session.stream(JPEGS[:5]))
        session.detach()
    info = client.get_session(name)
    assert (info.connected, info.frame_count, info.labels) == (False, 5, {"site": "north"})
    assert name in [each.id for each in client.list_sessions()]
    with pytest.raises(sdk.SessionExistsError):
        client.session(session_id=name)

    with client.resume(name) as session:
        assert (session.resumed, list(session.resumed_targets)) == (Resume.EXACT, ["car"])
        session.add("van", (200, 20, 40, 40))
        reply = session.track(JPEGS[5])
    assert (reply.frame_id, len(reply.targets)) == (5, 2)
    assert is_on_target(reply.targets["car"].box, 5)

    with pytest.raises(sdk.SessionNotFoundError):
        client.resume(name)
    with pytest.raises(sdk.SessionClosedError):
        session.track(JPEGS[6])


def test_a_named_session_outlives_a_failure_of_its_caller(client, name):
    with pytest.raises(ZeroDivisionError), client.session(session_id=name, resume=True) as session:
        assert session.resumed is Resume.CREATED
        session.add("car", BOXES[0])
        raise ZeroDivisionError
    with client.session(session_id=name, resume=True) as session:
        assert list(session.resumed_targets) == ["car"]


def keep_tracking(session):
    while True:
        session.track(JPEGS[0])


def test_a_session_that_was_taken_over_is_not_taken_back(client, name):
    with client.session(session_id=name) as former, client.resume(name) as current:
        with pytest.raises(sdk.SessionSupersededError):
            keep_tracking(former)
        former.close()
        assert current.add("car", BOXES[0]).durable


def test_a_deleted_session_does_not_start_again_empty(client, name):
    with client.session(session_id=name) as session:
        client.delete_session(name)
        with pytest.raises(sdk.SessionNotFoundError):
            keep_tracking(session)


def test_closing_the_client_closes_its_sessions(client):
    session = client.session()
    client.close()
    with pytest.raises(sdk.SessionNotFoundError):
        client.get_session(session.id)


def test_closing_the_client_closes_a_session_that_its_caller_has_dropped(client):
    session_id = client.session().id
    gc.collect()
    client.close()
    with pytest.raises(sdk.SessionNotFoundError):
        client.get_session(session_id)


def public_parameters(kind):
    methods = inspect.getmembers(kind, inspect.isfunction)
    return {
        name: [(p.name, p.kind, p.default) for p in inspect.signature(method).parameters.values()]
        for name, method in methods
        if not name.startswith("_")
    }


def test_the_async_classes_have_the_same_calls_with_the_same_defaults():
    assert public_parameters(sdk.AsyncClient) == public_parameters(sdk.Client)
    assert public_parameters(sdk.AsyncSession) == public_parameters(sdk.Session)


def test_an_absent_server_is_named(connect):
    address = f"127.0.0.1:{free_port()}"
    client = connect(address, connect_timeout=0.3)
    for call in (client.session, client.health):
        with pytest.raises(sdk.UnavailableError, match=f"{address}.*keepsight serve"):
            call()


def test_many_async_sessions_stream_at_once(server):
    async def camera():
        for jpeg in JPEGS[:10]:
            await asyncio.sleep(0)
            yield jpeg

    async def follow(client):
        async with client.session() as session:
            await session.add("car", BOXES[0])
            return [reply.targets["car"].box async for reply in session.stream(camera())]

    async def follow_all():
        async with AsyncClient(server.address) as client:
            return await asyncio.gather(*(follow(client) for _ in range(6)))

    first, *others = asyncio.run(follow_all())
    assert is_on_target(first[-1], 9)
    assert others == [first] * 5
