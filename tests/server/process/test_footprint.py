"""A worker holds only what it uses."""

import sys

import psutil
import pytest

from keepsight_client import Client
from keepsight_trackers.evaluation.drawing import Scene, path

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's memory maps")


def resident_bytes(server, library):
    regions = (each for pid in server.pids() for each in psutil.Process(pid).memory_maps())
    return sum(region.rss for region in regions if library in region.path)


def test_the_compiler_is_given_back_and_other_trackers_load_when_asked_for(start_server):
    server = start_server(warm_trackers="all")
    assert resident_bytes(server, "libllvmlite") < 35e6
    assert resident_bytes(server, "scipy/fft") == resident_bytes(server, "scipy/optimize") == 0
    boxes = path((40, 90, 40, 60), (60, 90, 40, 60), 10)
    with Client(server.address) as client, client.session("kcf") as session:
        session.add("figure", boxes[0])
        *_, last = session.stream(Scene(boxes).frames())
    assert tuple(last.targets["figure"].box) == pytest.approx(boxes[-1], abs=3)
    assert resident_bytes(server, "scipy/fft") > 0
