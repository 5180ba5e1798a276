"""The SDK of release 0.1.0, taken from the repository's history, works against this server."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.stubs import INTERVAL_US, WALK, walk_jpegs, walk_packets

RELEASE = "e8cc39b"
REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    command = ["git", "-C", REPOSITORY, "archive", RELEASE, "client", "protos"]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout does not have commit {RELEASE}, which is release 0.1.0")
    folder = tmp_path_factory.mktemp("release")
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


@pytest.mark.parametrize("codec", ["", "h264"], ids=["jpeg", "h264"])
def test_it_adds_corrects_and_resumes_after_a_restart(release, start_server, tmp_path, codec):
    encoded = [(image, None) for image in walk_jpegs()]
    if codec:
        encoded = [(each.packet.data, each.packet.keyframe) for each in walk_packets(codec)]
    packets = [(data, index * INTERVAL_US / 1e6, key) for index, (data, key) in enumerate(encoded)]
    clip = tmp_path / "clip"
    clip.write_bytes(pickle.dumps((packets, [tuple(map(float, box)) for box in WALK.boxes])))

    server = start_server(warm_trackers="kcf")
    scenario = Path(__file__).with_name("released_sdk_scenario.py")
    with subprocess.Popen(
        [sys.executable, scenario, server.address, codec, clip, release],
        env=os.environ | {"PYTHONPATH": f"{release / 'client'}{os.pathsep}{release / 'protos'}"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as program:
        assert program.stdout.readline() == "restart\n"
        assert server.stop() == 0
        server.start()
        program.communicate("go on\n")
    assert program.returncode == 0
