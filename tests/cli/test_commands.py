import json
import uuid

from keepsight_client import Client
from keepsight_trackers import DEFAULT_TRACKER, describe_trackers
from tests.client.footage import BOXES, JPEGS, read_video
from tests.support.servers import free_port


def test_health(keepsight):
    assert keepsight("health") == (0, "SERVING\n", "")
    assert keepsight("health", "--server", f"127.0.0.1:{free_port()}").failed_with("no answer")


def test_trackers(keepsight):
    known = {tracker.name: tracker for tracker in describe_trackers()}

    assert f"{DEFAULT_TRACKER} (default)" in keepsight("trackers").out
    assert [each["name"] for each in json.loads(keepsight("trackers", "--json").out)] == list(known)
    assert known[DEFAULT_TRACKER].parameters[0].name in keepsight("trackers", DEFAULT_TRACKER).out
    assert keepsight("trackers", "nonesuch").failed_with(DEFAULT_TRACKER)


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


def test_serve_names_a_bad_setting(keepsight):
    assert keepsight("serve", "--workers", "many").failed_with("--workers")


def test_serve_does_not_show_a_key_given_in_place_of_its_path(keepsight, monkeypatch):
    monkeypatch.setenv("KEEPSIGHT_TLS_KEY", "-----BEGIN PRIVATE KEY-----" + "hunter2" * 60)
    run = keepsight("serve")
    assert run.failed_with("not its contents")
    assert "hunter2" not in run.err


def test_the_demo_loses_sight_of_the_car_and_finds_it_again(keepsight):
    run = keepsight("demo")

    states = [line.split()[2] for line in run.out.splitlines() if line.startswith("  frames")]
    assert states[0] == states[-1] == "TRACKING"
    assert "OCCLUDED" in states
    assert int(run.out.split("overlaps the car by ")[1].split("%")[0]) > 60
    assert len(read_video("demo.mp4")) == 150
