"""Watchers, commands and events while workers and stores fail."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, pairwise

import pytest

from keepsight_client import Client, CursorExpiredError, Detection
from tests.client.feeder import Feeder, picture_index
from tests.client.footage import BOXES, JPEGS
from tests.support.servers import wait_until

VISITOR = (260, 10, 40, 40)


def patient_client(server):
    return Client(server.address, timeout=150, connect_timeout=150, reconnect_timeout=150)


@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_nothing_is_lost_or_doubled_when_workers_are_killed_or_stopped(
    store, request, start_server
):
    settings = {"store": request.getfixturevalue("redis_server").url} if store == "redis" else {}
    server = start_server(workers=2, **settings)
    feeder = Feeder(server.address, pause=0.1)
    feeder.session.add("car", BOXES[0])
    with patient_client(server) as console, ThreadPoolExecutor() as threads:
        watched = threads.submit(list, console.watch(feeder.id))
        events, control = console.events(), console.control(feeder.id)

        def visit(name):
            # Either would raise if it were done twice, and the second if the first were lost.
            assert control.add(name, VISITOR).durable
            assert name in feeder.later_reply().targets
            assert control.remove(name).durable

        with feeder:
            for number, fault in enumerate([signal.SIGKILL, signal.SIGTERM, signal.SIGKILL]):
                wait_until(server.is_ready, 150)
                visits = threads.map(visit, [f"{number}{letter}" for letter in "abc"])
                feeder.later_reply(number)
                os.kill(int(feeder.session.worker.rpartition(":")[2]), fault)
                list(visits)
                assert list(feeder.later_reply().targets) == ["car"]
            feeder.stop()
            feeder.session.close()
        seen = watched.result()
        told = [(each.target_id, each.kind) for each in islice(_of_targets(events), 20)]

    assert all(b.frame_id - a.frame_id - 1 == b.missed for a, b in pairwise(seen))
    assert seen[-1].frame_id > len(feeder.replies) // 2
    names = ["car", *(f"{number}{letter}" for number in range(3) for letter in "abc")]
    for name in names:
        assert [kind for each, kind in told if each == name] == ["TARGET_STARTED", "TARGET_ENDED"]


def _of_targets(events):
    return (each for each in events if each.kind in ("TARGET_STARTED", "TARGET_ENDED"))


def test_a_detectors_target_gets_its_events_though_the_server_dies_at_once(start_server):
    server = start_server()
    with patient_client(server) as client:
        with client.session() as session:
            index = 0
            while not (
                reply := session.track(JPEGS[index], detections=[Detection(BOXES[index])])
            ).targets:
                index += 1
            server.kill()
            server.start()
            assert session.track(JPEGS[index + 1]).targets.keys() == reply.targets.keys()
        events = _of_targets(client.events(follow=False))
        assert [each.kind for each in events] == ["TARGET_STARTED", "TARGET_ENDED"]


def test_after_redis_is_lost_the_relay_returns_and_a_consumer_is_told(redis_server, start_server):
    holder, other = (start_server(store=redis_server.url) for _ in range(2))
    with Feeder(holder.address, pause=0.1) as feeder, patient_client(other) as console:
        replies, cursor = console.watch(feeder.id), next(console.events()).cursor
        first = next(replies)
        redis_server.kill()

        # The holder still serves the calls that land on it, and keeps their events for later.
        with patient_client(holder) as near:
            picture = near.get_picture(feeder.id)
            box = BOXES[picture_index(picture.frame_id)]
            assert not near.control(feeder.id).add("car", box, at=picture.frame_id).durable
        assert "car" in feeder.later_reply().targets
        redis_server.start()

        later = feeder.later_reply()
        seen = [first]
        while seen[-1].frame_id < later.frame_id + 10:
            seen.append(next(replies))
        assert all(b.frame_id - a.frame_id - 1 == b.missed for a, b in pairwise(seen))
        assert console.control(feeder.id).remove("car").durable
        kinds = [each.kind for each in islice(_of_targets(console.events()), 2)]
        assert kinds == ["TARGET_STARTED", "TARGET_ENDED"]
        with pytest.raises(CursorExpiredError):
            console.events(after=cursor)
