"""The client for Node, which knows only the .proto file."""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.client.footage import BOXES, JPEGS, is_on_target
from tests.support.programs import require_path, require_program
from tests.support.servers import wait_until

EXAMPLE = Path(__file__).parents[2] / "examples/node"
ROUNDS = 3


@contextmanager
def node(server, *words):
    command = [require_program("node"), EXAMPLE / "main.js", *words]
    environment = os.environ | {"KEEPSIGHT_SERVER": server.address, "KEEPSIGHT_TOKEN": "secret"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment, text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_it_tracks_and_watches_through_a_restart_and_a_crash(start_server, tmp_path):
    require_path(EXAMPLE / "node_modules", "run `make node-example`")
    there_and_back = [*range(len(JPEGS)), *reversed(range(len(JPEGS)))] * ROUNDS
    for number, index in enumerate(there_and_back):
        (tmp_path / f"{number}.jpg").write_bytes(JPEGS[index])
    server, box = start_server(tokens="backend:secret"), ",".join(map(str, BOXES[0]))

    with ExitStack() as stack:
        sender = stack.enter_context(node(server, "track", "gate", tmp_path, box))
        sent = [sender.stdout.readline()]
        watcher = stack.enter_context(node(server, "watch", "gate"))
        watched = [watcher.stdout.readline()]
        for fault in (server.stop, server.kill):
            fault()
            server.start()
            wait_until(lambda: server.metric("keepsight_frames_total") > 3)
            wait_until(lambda: server.metric("keepsight_watchers"))
        sent += sender.stdout
        watched += watcher.stdout
        assert (sender.wait(), watcher.wait()) == (0, 0)
        resumes = sender.stderr.read().split()[1::2]

    assert resumes[0] == "RESUME_EXACT" and resumes[1].startswith("RESUME_FROM_")
    assert [int(line.split()[0]) for line in sent] == list(range(len(there_and_back)))
    assert is_on_target(map(float, sent[-1].split()[-1].split(",")), 0)
    frame_ids = [int(line.split()[0]) for line in watched]
    assert watched[-1] == sent[-1] and frame_ids == sorted(set(frame_ids))

    with node(server, "watch", "gate") as late:
        assert late.wait() == 1 and "no session" in late.stderr.read()
