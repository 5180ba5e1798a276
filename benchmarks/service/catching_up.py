"""What a late box costs: how long it takes to reach the present, and how long frames wait."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.scenes import FPS, sdk_frame
from benchmarks.service.bench import Bench
from benchmarks.service.load import Camera
from benchmarks.service.servers import keepsight_service
from benchmarks.tables import print_table
from keepsight_client import Client

_SECONDS_BACK = 1, 10
_KINDS = ("360p", "JPEG"), ("1080p", "JPEG"), ("1080p", "H.264"), ("4K", "JPEG")


def catching_up(bench: Bench) -> None:
    rows = []
    with keepsight_service() as service, Client(service.address) as client:
        for size, encoding in _KINDS:
            row = {"frames": f"{size} {encoding}"}
            for seconds in _SECONDS_BACK:
                caught_up, longest_wait = _add_late(
                    client, bench.camera(0, size, encoding), seconds
                )
                row[f"{seconds} s back: caught up"] = f"{caught_up:.2f} s"
                row[f"{seconds} s back: longest wait"] = f"{longest_wait:.2f} s"
            rows.append(row)
    print_table(f"A late add from an operator, while the camera goes on at {FPS} fps", rows)


def _add_late(client: Client, camera: Camera, seconds: int) -> tuple[float, float]:
    is_video = camera.frames[0].HasField("packet")
    with (
        client.session(codec="h264" if is_video else None) as session,
        ThreadPoolExecutor(1) as operator,
    ):
        past = seconds * FPS - 1
        for index in range(past):
            session.track(sdk_frame(camera.frames, index))
        began, longest_wait = time.perf_counter(), 0.0
        added = operator.submit(client.control(session.id).add, "late", camera.boxes[0], at=0)
        while True:
            index = session.next_frame_id
            time.sleep(max(began + (index - past + 1) / FPS - time.perf_counter(), 0))
            sent_at = time.perf_counter()
            target = session.track(sdk_frame(camera.frames, index)).targets.get("late")
            longest_wait = max(longest_wait, time.perf_counter() - sent_at)
            if added.done():
                added.result()
            if target and not target.catching_up:
                return time.perf_counter() - began, longest_wait
