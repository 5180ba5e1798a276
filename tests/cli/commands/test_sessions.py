import json
import uuid

from keepsight_client import Client
from tests.client.footage import BOXES, JPEGS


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
