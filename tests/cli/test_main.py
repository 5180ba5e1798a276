"""What only shows when the command is a process of its own."""

import os
import signal
import subprocess
import sys

import pytest

from keepsight_client import Client
from tests.client.cameras import PASSWORD, RtspCamera, mjpeg_camera
from tests.client.footage import BOXES, is_on_target, read_video, write_video
from tests.support.servers import Daemon, free_port, wait_until

KEEPSIGHT = [sys.executable, "-m", "keepsight_cli"]


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "keepsight_cli", "--help"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)

    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "track" in run.stdout
    assert "argparse" in imported
    assert not imported & {"numpy", "grpc", "pydantic", "rich"}


def test_track_embeds_a_server_when_given_none(tmp_path):
    video = write_video(tmp_path / "video.mp4")
    command = [*KEEPSIGHT, "track", video, "--box", "40,100,40,40", "--quiet"]

    run = subprocess.run(command, capture_output=True, text=True, check=True)

    last_box = map(float, run.stdout.splitlines()[-1].split(",")[2:6])
    assert is_on_target(last_box, len(BOXES) - 1)
    assert run.stderr == ""


def test_ctrl_c_keeps_what_a_camera_has_given(server, tmp_path):
    options = ["--box", "40,100,40,40", "--server", server.address, "--format", "csv"]
    with (
        RtspCamera(tmp_path) as camera,
        subprocess.Popen(
            [*KEEPSIGHT, "track", camera.url, *options, "--render", tmp_path / "out.mp4"],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process,
    ):
        rows = [process.stdout.readline() for _ in range(10)]
        process.send_signal(signal.SIGINT)
        rows += process.stdout
        errors = process.stderr.read()

    assert process.returncode == 130
    assert errors.startswith("Stopped after"), errors
    assert PASSWORD not in errors
    assert all(row.count(",") == 10 and row.endswith("\n") for row in rows)
    assert len(read_video(tmp_path / "out.mp4")) >= 8


@pytest.mark.parametrize(
    ("stop", "name"),
    [(signal.SIGHUP, "out.mp4"), (signal.SIGKILL, "out.mp4"), (signal.SIGKILL, "out.mkv")],
)
def test_the_rendered_video_plays_however_the_command_ends(server, tmp_path, stop, name):
    options = ["--box", "40,100,40,40", "--server", server.address, "--format", "csv"]
    options += ["--no-keep-latest", "--render", tmp_path / name]
    with (
        mjpeg_camera(frames_per_connection=40) as url,
        subprocess.Popen([*KEEPSIGHT, "track", url, *options], stdout=subprocess.PIPE) as process,
    ):
        assert all(process.stdout.readline() for _ in range(11))
        process.send_signal(stop)
        process.wait()

    assert len(read_video(tmp_path / name)) >= 8
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_serve_runs_until_told_to_stop_and_a_second_one_is_refused(tmp_path):
    port = free_port()
    command = [*KEEPSIGHT, "serve", "--listen", f"127.0.0.1:{port}", "--metrics-listen", "off"]
    command += ["--workers", "1", "--warm-trackers", "sentry"]
    environment = os.environ | {"KEEPSIGHT_STORE": f"sqlite:///{tmp_path}/store.db"}
    first = Daemon(command, tmp_path / "serve.log", environment)
    first.port = port

    with first, Client(f"127.0.0.1:{port}") as client:
        wait_until(client.health, 150)
        second = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert first.stop() == 0

    assert (tmp_path / "store.db").exists()
    assert (second.returncode, second.stderr.count("\n")) == (1, 1)
    assert str(port) in second.stderr
