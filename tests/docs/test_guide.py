"""Runs the programs of docs/guide.md as processes, against a real server and an RTSP camera."""

import os
import re
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path

import cv2
import numpy as np
import pytest

from keepsight_client import Client, EventKind, Origin
from keepsight_trackers import Box
from tests.client.cameras import RtspCamera
from tests.docs.yard import Yard
from tests.support.programs import require_program
from tests.support.servers import Daemon, ServerProcess, wait_until

ROOT = Path(__file__).parents[2]
BLOCKS = re.findall(
    r"^```python\n(.*?)^```", (ROOT / "docs/guide.md").read_text("utf-8"), re.DOTALL | re.MULTILINE
)
MODEL = f"""
import sys
sys.path.append({str(ROOT)!r})
from tests.docs.yard import Yard
predict = Yard().predict
"""
ROW = re.compile(r"^\d+ (\S+) car TRACKING (\S+) (\S+) (\S+) (\S+)\n", re.MULTILINE)


class Programs:
    """The guide's blocks in the current folder, each in the file that its first line names."""

    def __init__(self, stack, server, camera):
        self._stack = stack
        self._environment = os.environ | {"CAMERA_URL": camera.url}
        Path("my_model.py").write_text(MODEL)
        for block in BLOCKS:
            name = re.match(r"# (\w+\.py)\n", block)[1]
            Path(name).write_text(block.replace("localhost:50051", server.address), "utf-8")

    def start(self, name, log="log"):
        program = Daemon([sys.executable, "-u", name], f"{name}.{log}", self._environment)
        self._stack.callback(program.kill)
        return program.start(wait=False)

    def click_on(self, thing):
        """Looks for it in the console's picture, as an operator would. Returns what is printed."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        console = self._stack.enter_context(
            subprocess.Popen([sys.executable, "console.py"], **pipes)
        )
        self._stack.callback(console.kill)
        assert console.stdout.read(1), "the console has failed before its prompt"
        x, y, width, height = thing.find(cv2.imread("gate.jpg"))
        output = console.communicate(f"{x + width / 2} {y + height / 2}\n")[0]
        assert console.returncode == 0
        return output.split()[-2:]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The alarm reads every session's events, so it needs a server that no other file uses."""
    require_program("mediamtx")
    # A loaded machine must neither stall the camera nor put the clicked frame out of reach.
    folder = tmp_path_factory.mktemp("server")
    with ServerProcess(folder, stall_timeout=600, history_seconds=60) as running:
        yield running


@pytest.fixture
def yard():
    return Yard()


@pytest.fixture
def programs(server, yard, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with RtspCamera(tmp_path, draw=yard.draw) as camera, ExitStack() as stack:
        yield Programs(stack, server, camera)


def printed(program):
    log = program.log()
    assert program.process.poll() is None, log
    return log


def identities(feeder, yard):
    """Waits for both cars to drive some way, and checks that each has kept one id."""

    def tracks():
        boxes = defaultdict(list)
        for target_id, *box in ROW.findall(printed(feeder)):
            boxes[target_id].append(Box(*map(float, box)))
        driven = [np.ptp([box.x for box in track]) for track in boxes.values()]
        return len(driven) >= 2 and min(driven[:2]) > 60 and boxes

    boxes = wait_until(tracks, what="two cars to be followed")
    assert len(boxes) == 2
    in_lane_order = sorted(boxes, key=lambda target_id: boxes[target_id][0].y)
    for target_id, car in zip(in_lane_order, (yard.red_car, yard.blue_car), strict=True):
        assert all(abs(box.y - car.home.y) < car.home.height / 2 for box in boxes[target_id])
    return in_lane_order


def next_seen(client, target_ids):
    """The targets and the pixels of the next previewed frame that shows all of these."""
    with client.watch("gate", preview_rate=10) as replies:
        for reply in replies:
            seen = {key: each for key, each in reply.targets.items() if not each.occluded}
            if reply.picture and seen.keys() >= set(target_ids):
                jpeg = np.frombuffer(reply.picture.jpeg, np.uint8)
                return seen, cv2.imdecode(jpeg, cv2.IMREAD_COLOR)
    raise AssertionError("the session has ended")


def wait_until_gone(client, target_id):
    """Returns the first event that says so."""
    kinds = EventKind.TARGET_HIDDEN, EventKind.TARGET_LEFT, EventKind.TARGET_ENDED
    with client.events(session_id="gate") as events:
        return next(each for each in events if each.target_id == target_id and each.kind in kinds)


def test_from_a_camera_to_an_alarm(programs, yard, server):
    feeder, alarm = programs.start("feeder.py"), programs.start("alarm.py")
    red, blue = identities(feeder, yard)

    assert programs.click_on(yard.red_car) == ["pinned", red]
    action, bag = programs.click_on(yard.bag)
    assert action == "added"

    with Client(server.address, timeout=150) as client:
        targets, pixels = next_seen(client, [red, blue, bag])
        assert targets.keys() == {red, blue, bag}
        for target_id, thing, origin in [
            (red, yard.red_car, Origin.PINNED),
            (blue, yard.blue_car, Origin.DETECTOR),
            (bag, yard.bag, Origin.CALLER),
        ]:
            assert Box(*targets[target_id].box).iou(thing.find(pixels)) > 0.5
            assert targets[target_id].origin == origin

        # Both cars leave, and only the pinned one raises an alarm.
        yard.red_car.leaves = yard.blue_car.leaves = True
        wait_until_gone(client, blue)
        first = f"ALARM gate {wait_until_gone(client, red).kind} {red}\n"
        wait_until(lambda: first in printed(alarm), what="the alarm")

        def has_caught_up():
            cursor = Path("alarm.cursor").read_text()
            return not list(client.events(after=cursor, follow=False))

        wait_until(has_caught_up, what="the cursor to be stored")
        alarm.kill()
        assert {line.split()[-1] for line in alarm.log().splitlines()} == {red}

        # The bag leaves while the alarm is down. It hears of that, and repeats nothing.
        yard.bag.leaves = True
        second = f"ALARM gate {wait_until_gone(client, bag).kind} {bag}\n"
        alarm = programs.start("alarm.py", log="restarted")
        wait_until(lambda: second in printed(alarm), what="the second alarm")
        assert first not in alarm.log()
    assert "Traceback" not in printed(feeder)


def test_a_feeder_that_decodes_keeps_identities(programs, yard):
    identities(programs.start("decoding_feeder.py"), yard)
