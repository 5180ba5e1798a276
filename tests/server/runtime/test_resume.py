"""Sessions that outlive their server, with only the generated stubs and the documented contract."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import grpc
import numpy as np
import pytest

from keepsight.storage.v1 import storage_pb2 as stored
from keepsight.v1 import tracking_pb2 as pb
from keepsight_server.messages import storage
from tests.support.servers import ServerProcess, wait_until
from tests.support.stubs import START, WALK, boxes, call, jpeg, overlap, without_timing

SCENERY = (200, 10, 50, 50)
FIRST_RELEASE = Path(__file__).parents[1] / "data" / "sessions-v1.db"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("resume")
    shutil.copy(FIRST_RELEASE, folder / "sessions.db")
    return folder


@pytest.fixture(scope="module")
def survivor(folder):
    with ServerProcess(folder, resume_wait=0) as running:
        yield running


def reconnect(stream, session_id, last_result=None):
    return stream.open(session_id, pb.OPEN_MODE_RECONNECT, holder_id="me", last_result=last_result)


def change_snapshot(folder, session_id, change):
    with closing(sqlite3.connect(folder / "sessions.db")) as db, db:
        db.create_function("change", 1, change)
        db.execute("UPDATE snapshots SET snapshot = change(snapshot) WHERE id = ?", [session_id])


def test_boxes_after_sigterm_are_those_of_an_unbroken_run(start_server, dial):
    server = start_server()
    unbroken, broken = dial(server).open(), dial(server).open("gate", holder_id="me")
    for stream in (unbroken, broken):
        stream.add("a", START)
    expected = unbroken.walk(range(40))
    results = broken.walk(range(20))[:-2]  # two results are taken as lost on the way
    assert server.stop() == 0
    assert broken.receive("draining").reason == pb.DRAIN_REASON_SHUTDOWN
    assert broken.failure().code() == grpc.StatusCode.UNAVAILABLE
    assert "Traceback" not in server.log()

    resumed = reconnect(dial(server.start()), "gate", results[-1])
    assert (resumed.opened.resume, resumed.opened.last_frame_id) == (pb.RESUME_EXACT, 19)
    results += resumed.walk(range(18, 40))
    assert list(map(without_timing, results)) == list(map(without_timing, expected))


def test_acknowledged_commands_outlive_kill_9(folder, survivor, dial):
    with ServerProcess(folder, snapshot_interval=3600) as doomed:
        stream = dial(doomed).open("killed", holder_id="me")
        for target_id, box in {"a": START, "moved": SCENERY, "removed": (100, 180, 40, 40)}.items():
            stream.add(target_id, box)
        stream.walk(range(3))
        wait_until(lambda: doomed.metric("keepsight_snapshots_total"))
        stream.walk(range(3, 29))
        stream.add("applied", (20, 180, 40, 40))
        last = stream.walk([29])[0]
        acknowledged = [
            stream.remove("removed"),
            stream.correct("moved", (120, 5, 50, 50)),
            stream.add("waiting", (260, 190, 40, 40)),
        ]
    assert all(result.durable for result in acknowledged)

    resumed = reconnect(dial(survivor), "killed", last)
    assert resumed.opened.resume == pb.RESUME_FROM_SNAPSHOT
    resumed.last_command_id -= 1
    assert not resumed.add("waiting", (260, 190, 40, 40)).HasField("error")
    first, *_, final = resumed.walk(range(30, 50))
    assert boxes(first).keys() == {"a", "moved", "applied", "waiting"}
    assert overlap(first, (120, 5, 50, 50), "moved") > 0.99
    assert overlap(final, WALK.boxes[49]) > 0.6


def test_a_former_holder_on_another_server_can_no_longer_write(folder, survivor, dial):
    with ServerProcess(folder) as other:
        old = dial(other).open("fenced", holder_id="old")
        old.add("a", START)
        last = old.walk(range(20))[-1]
        new = dial(survivor).open("fenced", pb.OPEN_MODE_RESUME, last_result=last)
        old.send_command("a", remove=pb.Remove())
        assert old.failure().code() == grpc.StatusCode.ABORTED
        assert overlap(new.walk(range(20, 30))[-1], WALK.boxes[29]) > 0.6
        new.finish()
        assert call(other.address, "GetSession", session_id="fenced").session.target_count == 1

        elsewhere = dial(other).open("deleted")
        call(survivor.address, "DeleteSession", session_id="deleted")
        assert elsewhere.failure().code() == grpc.StatusCode.NOT_FOUND


def rewritten(**fields):
    def change(data):
        state = storage.unseal(data)
        state.MergeFrom(stored.Snapshot(**fields))
        return storage.seal(state)

    return change


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-500] + bytes([data[-500] ^ 1]) + data[-499:],
        rewritten(version=storage.SNAPSHOT_VERSION + 1),
        rewritten(trackers=b"from other tracker code"),
    ],
    ids=["missing", "cut", "flipped", "newer", "other trackers"],
)
def test_an_unreadable_snapshot_costs_only_the_learned_appearance(folder, survivor, dial, damage):
    stream = dial(survivor).open(holder_id="me")
    stream.add("a", START)
    stream.walk(range(20))
    stream.finish()
    change_snapshot(folder, stream.opened.session_id, damage)
    resumed = reconnect(dial(survivor), stream.opened.session_id)
    assert resumed.opened.resume == pb.RESUME_FROM_BOXES
    assert overlap(resumed.walk(range(20, 35))[-1], WALK.boxes[34]) > 0.6


def change_record(folder, session_id, change):
    def changed(data):
        record = stored.Record.FromString(data)
        change(record)
        return record.SerializeToString()

    with closing(sqlite3.connect(folder / "sessions.db")) as db, db:
        db.create_function("change", 1, changed)
        db.execute("UPDATE sessions SET record = change(record) WHERE id = ?", [session_id])


def store_while_hidden(folder, stream):
    """Leaves the session as an upgrade would: its targets hidden, and its snapshot void."""
    stream.walk(range(5))
    stream.track(5, jpeg(np.zeros((240, 320, 3), np.uint8)))
    stream.finish()
    change_snapshot(folder, stream.opened.session_id, lambda data: b"")


def test_a_hidden_target_is_found_again_without_a_snapshot(folder, survivor, dial):
    stream = dial(survivor).open("upgraded", holder_id="me")
    stream.add("a", START)
    store_while_hidden(folder, stream)
    resumed = reconnect(dial(survivor), "upgraded")
    assert resumed.opened.resume == pb.RESUME_FROM_BOXES
    (hidden,) = resumed.track(6, jpeg(np.zeros((240, 320, 3), np.uint8))).targets
    assert (hidden.occluded, hidden.last_seen_frame_id) == (True, 4)
    results = resumed.walk(range(7, 30))
    assert sum(result.targets[0].found_again for result in results) == 1
    assert overlap(results[-1], WALK.boxes[29]) > 0.6


def test_stored_parameters_that_the_tracker_refuses_are_left_out(folder, survivor, dial):
    kept, narrowed, *_ = call(survivor.address, "ListTrackers").trackers[0].parameters
    stream = dial(survivor).open("tuned", settings={"parameters": {kept.name: kept.default_value}})
    stream.add("a", START)
    stream.walk(range(5))
    stream.finish()
    outdated = {"withdrawn": 1, narrowed.name: narrowed.maximum + 1}
    change_record(folder, "tuned", lambda saved: saved.session.settings.parameters.update(outdated))
    change_snapshot(folder, "tuned", lambda data: b"")
    resumed = dial(survivor).open("tuned", pb.OPEN_MODE_RESUME)
    assert resumed.opened.settings.parameters == {kept.name: kept.default_value}
    assert overlap(resumed.walk(range(5, 10))[-1], WALK.boxes[9]) > 0.6


def test_a_hidden_target_with_no_portrait_is_dormant_until_corrected(folder, survivor, dial):
    stream = dial(survivor).open("hidden", settings={"lost_timeout_seconds": 0.5}, holder_id="me")
    stream.add("a", START)
    stream.add("forgotten", SCENERY)
    store_while_hidden(folder, stream)
    change_record(folder, "hidden", lambda saved: saved.ClearField("details"))
    for index, how in [(6, pb.RESUME_FROM_BOXES), (7, pb.RESUME_EXACT)]:
        resumed = reconnect(dial(survivor), "hidden")
        assert resumed.opened.resume == how
        facts = [(t.state, t.last_seen_frame_id) for t in resumed.walk([index])[0].targets]
        assert facts == [(pb.TARGET_STATE_DORMANT, 4)] * 2
        resumed.finish()
    resumed = reconnect(dial(survivor), "hidden")
    resumed.correct("a", WALK.boxes[8])
    results = resumed.walk(range(8, 30))
    states = [t.state for result in results for t in result.targets if t.target_id == "forgotten"]
    assert states[-2:] == [pb.TARGET_STATE_DORMANT, pb.TARGET_STATE_ENDED]
    assert list(boxes(results[-1])) == ["a"]
    assert overlap(results[-1], WALK.boxes[29]) > 0.6


def test_a_store_of_the_first_release_still_opens(survivor, dial):
    """Never rewrite that file. Add one beside it when the formats gain something."""
    resumed = dial(survivor).open("gate-7", pb.OPEN_MODE_RESUME)
    opened = resumed.opened
    assert (opened.last_frame_id, opened.last_command_id) == (9, 2)
    assert (opened.settings.labels, opened.settings.lost_timeout_seconds) == ({"site": "north"}, 30)
    result = resumed.walk(range(10, 20))[-1]
    assert overlap(result, WALK.boxes[19], "walker") > 0.6
    assert overlap(result, SCENERY, "waiting") > 0.8
