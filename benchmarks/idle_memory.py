"""The memory of a one-worker server that has no sessions, and of one that has tracked.

.venv/bin/python -m benchmarks.idle_memory
"""

import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.service.servers import Service
from benchmarks.tables import print_table
from keepsight_client import Client
from tests.support.servers import ServerProcess


def _row(state: str, service: Service) -> dict[str, str]:
    return {
        "the server": state,
        "resident MB": f"{service.resident_mb():.0f}",
        "proportional MB": f"{service.proportional_mb():.0f}",
        "allocated MB": f"{service.allocated_mb():.0f}",
    }


def main() -> None:
    noise = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8)
    jpeg = cv2.imencode(".jpg", noise)[1].tobytes()
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(Path(folder), warm_trackers="all") as server,
    ):
        service = Service(server.address, server.pids)
        rows = [_row("has just started", service)]
        with Client(server.address) as client, client.session() as session:
            session.add("target", (100, 100, 60, 60))
            for _ in range(3):
                session.track(jpeg)
        rows.append(_row("has had a session", service))
    print_table("Memory of an idle server, over all its processes", rows)


if __name__ == "__main__":
    main()
