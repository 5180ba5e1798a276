import threading
import time
from itertools import islice, pairwise

import psutil
import pytest

from keepsight_client import Client, InvalidRequestError, SessionNotFoundError
from tests.client.feeder import Feeder, picture_index
from tests.client.footage import BOXES, JPEGS, nearest_picture
from tests.client.relay import Relay
from tests.support.servers import wait_until


def connection_count(server):
    peers = (each.raddr for each in psutil.Process().net_connections())
    return sum(bool(peer) and peer.port == server.port for peer in peers)


def test_a_watcher_gets_the_senders_replies_until_the_session_ends(client, server):
    feeder = Feeder(server.address)
    feeder.session.add("car", BOXES[0])
    with feeder:
        replies = client.watch(feeder.id)
        seen = list(islice(replies, 10))
        feeder.stop()
        feeder.session.close()
        seen += replies
    assert seen == list(feeder.replies.values())[seen[0].frame_id :]
    assert all(reply.targets and not reply.missed and not reply.picture for reply in seen)


@pytest.mark.parametrize(("limit", "size"), [((160, 160), (160, 120)), ((900, 0), (320, 240))])
def test_a_preview_is_the_very_frame_of_its_reply(client, server, limit, size):
    with Feeder(server.address) as feeder:
        replies = client.watch(feeder.id, preview_rate=20, preview_size=limit)
        seen = []
        while sum(bool(reply.picture) for reply in seen) < 5:
            seen.append(next(replies))
    assert all(later.frame_id == earlier.frame_id + 1 for earlier, later in pairwise(seen))
    for reply in (each for each in seen if each.picture):
        picture = reply.picture
        assert (picture.frame_id, picture.time) == (reply.frame_id, reply.time)
        assert (picture.size, picture.frame_size) == (size, (320, 240))
        assert nearest_picture(picture.jpeg) == picture_index(reply.frame_id)


def test_previews_come_no_faster_than_asked(client, server):
    with Feeder(server.address) as feeder:
        started = time.monotonic()
        seen = list(islice(client.watch(feeder.id, preview_rate=2), 40))
        seconds = time.monotonic() - started
    assert 1 <= sum(bool(reply.picture) for reply in seen) <= 2 * seconds + 1.5


def test_a_watcher_that_does_not_read_skips_ahead_and_is_told(server):
    with Client(server.address) as client, client.session() as session:
        replies = client.watch(session.id)
        sent = list(session.stream(JPEGS[:1] * 2500))
        session.close()
        seen = list(replies)
    assert seen[-1] == sent[-1]
    assert len(seen) < 1500
    assert len(seen) + sum(reply.missed for reply in seen) == len(sent)
    assert all(b.missed == b.frame_id - a.frame_id - 1 for a, b in pairwise(seen))


def test_a_broken_connection_costs_a_watcher_nothing(connect, server):
    relay = Relay(server.port)
    with Feeder(server.address, pause=0.1) as feeder:
        replies = connect(relay.address).watch(feeder.id)
        seen = list(islice(replies, 3))
        relay.cut()
        seen += islice(replies, 6)
    relay.close()
    assert relay.connection_count == 2
    assert [reply.frame_id - seen[0].frame_id for reply in seen] == list(range(9))


def test_a_watch_can_begin_with_the_recent_replies(client, session):
    sent = list(session.stream(JPEGS * 2))
    seen = list(islice(client.watch(session.id, recent=True), 64))
    assert seen == sent[-64:] and not any(reply.missed for reply in seen)


def test_a_watch_waits_while_the_session_is_detached(server):
    with Client(server.address) as client:
        session = client.session()
        session.track(JPEGS[0])
        session.detach()
        replies = client.watch(session.id)
        with client.resume(session.id) as resumed:
            sent = [resumed.track(jpeg) for jpeg in JPEGS[1:4]]
            assert list(islice(replies, 3)) == sent
        assert list(replies) == []


@pytest.mark.parametrize("how", ["subscription", "client", "dropped"])
def test_a_watch_that_is_closed_ends_on_both_sides(server, how):
    with Client(server.address) as sender, sender.session() as session:
        wait_until(lambda: server.metric("keepsight_watchers") == 0)
        client = Client(server.address)
        replies = client.watch(session.id)
        assert server.metric("keepsight_watchers") == 1
        connections = connection_count(server)
        if how == "dropped":
            del replies
        else:
            threading.Timer(0.1, (client if how == "client" else replies).close).start()
            assert list(replies) == []
        wait_until(lambda: server.metric("keepsight_watchers") == 0)
        wait_until(lambda: connection_count(server) < connections)


def test_a_bad_watch_is_refused(client, session):
    with pytest.raises(SessionNotFoundError):
        next(client.watch("no such session"))
    for options in ({"preview_rate": 0}, {"preview_rate": float("inf")}, {"preview_size": (-1, 2)}):
        with pytest.raises(InvalidRequestError):
            next(client.watch(session.id, **options))
