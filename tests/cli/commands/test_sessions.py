import csv
import json
import threading
import uuid

import pytest

from keepsight_client import Client
from tests.client.footage import BOXES, JPEGS
from tests.support.servers import wait_until


def test_sessions_are_listed_inspected_and_deleted(keepsight, server):
    name = f"gate {uuid.uuid4()}"
    with Client(server.address) as client:
        session = client.session(session_id=name, labels={"site": "north\x1b[2J"})
        session.add("car", BOXES[0])
        session.track(JPEGS[0])

    (line,) = (line for line in keepsight("sessions").out.splitlines() if name in line)
    assert "detached" in line
    assert "s ago" in line
    assert line.endswith("site=north\\x1b[2J")
    assert "40,100,40,40" in keepsight("sessions", "inspect", name).out
    (record,) = json.loads(keepsight("sessions", "inspect", name, "--json").out)
    assert (record["frame_count"], record["targets"]["car"]["state"]) == (1, "TRACKING")
    assert keepsight("sessions", "delete", name).status == 0
    assert keepsight("sessions", "inspect", name).failed_with("session")
    assert keepsight("sessions", "delete").failed_with("delete ID")


def test_sessions_are_filtered_by_label_and_by_stalled(keepsight, start_server):
    server = start_server(stall_timeout=2)

    def listed(*options):
        run = keepsight("sessions", "--server", server.address, *options)
        return [line.split()[:2] for line in run.out.splitlines()[1:]]

    with Client(server.address) as client:
        client.session(session_id="dead", labels={"site": "a", "kind": "ptz"}).track(JPEGS[0])
        client.session(session_id="gone", labels={"site": "b"}).detach()
        alive = client.session(session_id="alive", labels={"site": "a"})
        wait_until(lambda: alive.track(JPEGS[0]) and len(listed("--stalled")) == 2)
        assert listed("--stalled") == [["dead", "stalled"], ["gone", "detached,stalled"]]
        assert [name for name, _ in listed("--label", "site=a")] == ["alive", "dead"]
        assert listed("--label", "site=a", "--label", "kind=ptz") == [["dead", "stalled"]]
        assert listed("--label", "site=c") == []
    assert keepsight("sessions", "delete", "dead", "--stalled").failed_with("list")


@pytest.mark.parametrize("as_json", [False, True])
def test_a_watch_prints_rows_until_the_session_ends(keepsight, server, as_json):
    def feed():
        with session:
            wait_until(lambda: server.metric("keepsight_watchers"))
            session.add("=car", BOXES[0])
            for jpeg in JPEGS[:3]:
                session.track(jpeg)

    wait_until(lambda: not server.metric("keepsight_watchers"))
    with Client(server.address) as client:
        session = client.session()
        threading.Thread(target=feed).start()
        run = keepsight("sessions", "watch", session.id, *["--json"] * as_json)
    lines = run.out.splitlines()
    rows = list(map(json.loads, lines) if as_json else csv.DictReader(lines))
    assert run.status == 0
    assert [(int(row["frame"]), row["target"], row["state"]) for row in rows] == [
        (frame, "=car" if as_json else "'=car", "TRACKING") for frame in range(3)
    ]
    assert keepsight("sessions", "watch", session.id).failed_with("no session")
