"""One contract for both relays."""

import asyncio
import socket
import stat
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from keepsight_server.relay import new_relay
from keepsight_server.settings import Settings


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    with tempfile.TemporaryDirectory() as folder:  # `tmp_path` may be too long for a socket
        monkeypatch.setattr(tempfile, "tempdir", folder)
        yield Path(folder)


@pytest.fixture(params=["sqlite", "redis"])
def url(request, own_folder):
    on_redis = request.param == "redis"
    return request.getfixturevalue("redis_server").url if on_redis else "sqlite:///unused.db"


@asynccontextmanager
async def running(url):
    relay, received = new_relay(Settings(store=url)), asyncio.Queue()
    relay.on_message = received.put_nowait
    await relay.start()
    try:
        async with asyncio.timeout(60):
            yield relay, received
    finally:
        await relay.close()


def test_messages_arrive_whole_and_in_order_and_a_dead_address_does_no_harm(url):
    async def scenario():
        async with running(url) as (gone, _):
            pass
        async with running(url) as (one, to_one), running(url) as (two, to_two):
            messages = [b"first", bytes(range(256)) * 12_000, b"last"]
            for message in messages:
                for address in (gone.address, two.address, one.address):
                    one.send(address, message)
            for received in (to_one, to_two):
                assert [await received.get() for _ in messages] == messages

    asyncio.run(scenario())


def test_what_waits_to_be_sent_is_bounded(url):
    async def scenario():
        async with running(url) as (one, _), running(url) as (two, received):
            for _ in range(100):
                one.send(two.address, bytes(1 << 20))
            count = 0
            while await received.get() != b"end":
                count += 1
                one.send(two.address, b"end")
            assert 1 < count < 40

    asyncio.run(scenario())


def test_sockets_are_for_their_owner_and_a_killed_workers_are_cleared_away(own_folder):
    abandoned = own_folder / "keepsight-killed"
    abandoned.mkdir()
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(abandoned / "relay"))

    async def scenario():
        async with running("sqlite:///a.db") as (one, _), running("sqlite:///a.db") as (two, _):
            paths = [Path(one.address), Path(two.address)]
            assert sorted(own_folder.glob("*/*")) == sorted(paths)
            modes = {stat.S_IMODE(each.stat().st_mode) for each in (paths[0], paths[0].parent)}
            assert modes == {0o600, 0o700}

    asyncio.run(scenario())
    assert not list(own_folder.iterdir())


@pytest.mark.parametrize("problem", ["too long", "missing"])
def test_a_worker_starts_whatever_its_temporary_folder(own_folder, monkeypatch, problem):
    monkeypatch.setattr("keepsight_server.relay.sockets._SHORT_FOLDER", own_folder)
    monkeypatch.setattr(
        tempfile, "tempdir", str(own_folder / ("x" * 99 if problem == "too long" else "x"))
    )

    async def scenario():
        async with running("sqlite:///a.db") as (relay, received):
            relay.send(relay.address, b"to itself")
            assert await received.get() == b"to itself"
            assert Path(relay.address).is_socket() == (problem == "too long")

    asyncio.run(scenario())


def test_a_redis_relay_leaves_a_primary_that_has_become_a_replica(redis_server):
    admin = redis_server.client

    def subscribers():
        return {each["id"] for each in admin.client_list("pubsub")}

    async def scenario():
        async with running(redis_server.url) as (one, _), running(redis_server.url) as (two, got):
            before = subscribers()
            admin.replicaof("127.0.0.1", redis_server.port)
            while before & subscribers():
                await asyncio.sleep(0.05)
            admin.replicaof("NO", "ONE")
            while got.empty():
                one.send(two.address, b"again")
                await asyncio.sleep(0.05)
            assert len(before) == 2 and await got.get() == b"again"

    asyncio.run(scenario())
