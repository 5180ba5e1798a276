import json
import subprocess
import sys
import uuid

from keepsight_client import Client
from tests.client.footage import BOXES, JPEGS


def test_stored_events_are_printed_from_any_place(keepsight, server):
    name = str(uuid.uuid4())
    with Client(server.address) as client, client.session(session_id=name) as session:
        session.add("car\x1b[2J", BOXES[0])
        session.track(JPEGS[0])

    def printed(*options):
        return keepsight("events", "--session", name, "--no-follow", *options).out.splitlines()

    _, *rows = (line.split() for line in printed())
    assert [row[2:6] for row in rows] == [
        ["SESSION_OPENED", "-", "-", "-"],
        ["TARGET_STARTED", "car\\x1b[2J", "40,100,40,40", "-"],
        ["TARGET_ENDED", "car\\x1b[2J", "40,100,40,40", "CLOSED"],
        ["SESSION_CLOSED", "-", "-", "CLOSED"],
    ]
    ended, _ = map(json.loads, printed("--json", "--after", rows[1][-1]))
    assert (ended["target_id"], ended["box"]) == ("car\x1b[2J", [40, 100, 40, 40])
    assert len(printed("--json", "--recent", 1)) == 1
    assert keepsight("events", "--after", "12").failed_with("no longer")


def test_new_events_reach_a_pipe_as_they_come(server):
    name = str(uuid.uuid4())
    command = [sys.executable, "-m", "keepsight_cli", "events", "--server", server.address]
    with subprocess.Popen([*command, "--session", name], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().startswith(b"TIME")
            with Client(server.address) as client, client.session(session_id=name):
                assert b"SESSION_OPENED" in process.stdout.readline()
        finally:
            process.kill()
