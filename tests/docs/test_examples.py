import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from tests.client.cameras import PASSWORD, RtspCamera
from tests.client.footage import BOXES, read_video, write_video

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_following_a_camera(server, tmp_path):
    command = [sys.executable, EXAMPLES / "follow_camera.py", "--server", server.address]
    with (
        RtspCamera(tmp_path, b_frames=2) as camera,
        subprocess.Popen(
            [*command, *map(str, BOXES[0])],
            env=os.environ | {"CAMERA_URL": camera.url},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as example,
    ):
        first_line = example.stdout.readline()
        example.send_signal(signal.SIGINT)
        rest = example.stdout.read()

    assert first_line.endswith("TRACKING at 40,100\n")
    assert example.returncode == 0
    assert PASSWORD not in rest


def test_tracking_everyone_with_a_simple_detector(server, tmp_path):
    video = write_video(tmp_path / "video.mp4")
    rendered = tmp_path / "out.mp4"
    example = EXAMPLES / "track_everyone.py"

    output = subprocess.check_output(
        [sys.executable, example, video, "--server", server.address, "--render", rendered],
        text=True,
    )

    assert output.count("is a new motion") == 1
    assert len(read_video(rendered)) == len(BOXES)
    x, y = map(int, re.search(r"ends TRACKING at (\d+),(\d+)", output).groups())
    assert abs(x - BOXES[-1].x) <= 4
    assert abs(y - BOXES[-1].y) <= 4
