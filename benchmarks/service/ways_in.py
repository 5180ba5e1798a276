"""The same frames through the library, both clients and the command line."""

import asyncio
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from benchmarks.service.bench import Bench
from benchmarks.service.servers import Service, keepsight_service
from benchmarks.tables import print_table
from keepsight_client import AsyncClient, Client
from keepsight_trackers import Box, create
from keepsight_trackers.evaluation.metrics import Floats

_KEEPSIGHT = [sys.executable, "-m", "keepsight_cli"]
_SHORT_RUN = 2


def start_up(bench: Bench) -> None:
    commands = ([*_KEEPSIGHT, "--help"], [sys.executable, "-c", "import keepsight_client"])
    seconds = [statistics.median(_timed(command) for _ in range(5)) for command in commands]
    bench.goal(
        "`keepsight --help`; importing the SDK",
        "under 0.3 s each",
        "; ".join(f"{each:.2f} s" for each in seconds),
        max(seconds) < 0.3,
    )


def _timed(command: Sequence[str | Path]) -> float:
    began = time.perf_counter()
    # An installed package has its bytecode, so a checkout gets to keep its own.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run(command, check=True, capture_output=True, env=environment)
    return time.perf_counter() - began


def every_way_in(bench: Bench) -> None:
    camera = bench.camera(300)
    count = camera.count + _SHORT_RUN
    jpegs = [camera.frames[index % len(camera.frames)].image for index in range(count)]
    rows = []
    with keepsight_service() as service:
        for name, way in _WAYS.items():
            # A short run is subtracted from a long one, which leaves out the cost of starting.
            short, long = (
                _cost(way, service, frames, camera.boxes[0])
                for frames in (jpegs[:_SHORT_RUN], jpegs)
            )
            wall, caller, server = (long - short) * 1000 / camera.count
            rows.append(
                {
                    "way in": name,
                    "frames/s": f"{1000 / wall:.0f}",
                    "caller's CPU ms": f"{caller:.2f}",
                    "server's CPU ms": f"{server:.2f}" if server > 0.1 else "",
                    "start s": f"{short[0]:.2f}",
                }
            )
    print_table("Every way in, on 1080p JPEG", rows)


def _cost(
    way: Callable[[str, Path, Box], None], service: Service, jpegs: list[bytes], box: Box
) -> Floats:
    """Seconds of wall time, of the caller's CPU and of the server's."""

    def clocks() -> Floats:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        caller = time.process_time() + children.ru_utime + children.ru_stime
        return np.array([time.perf_counter(), caller, service.cpu_seconds()])

    with tempfile.TemporaryDirectory() as name:
        images = Path(name, "img")
        images.mkdir()
        for index, data in enumerate(jpegs):
            (images / f"{index:06}.jpg").write_bytes(data)
        Path(name, "groundtruth_rect.txt").write_text(f"{_text(box)}\n" * len(jpegs))
        before = clocks()
        way(service.address, images, box)
        return clocks() - before


def _text(box: Box) -> str:
    return ",".join(map(str, box))


def _read(images: Path) -> Iterator[bytes]:
    return (path.read_bytes() for path in sorted(images.iterdir()))


def _library(address: str, images: Path, box: Box) -> None:
    tracker = create()
    for index, data in enumerate(_read(images)):
        picture = np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR))
        if index:
            tracker.update(picture)
        else:
            tracker.init(picture, box)


def _client_track(address: str, images: Path, box: Box) -> None:
    with Client(address) as client, client.session() as session:
        session.add("target", box)
        for data in _read(images):
            session.track(data)


def _client_stream(address: str, images: Path, box: Box) -> None:
    with Client(address) as client, client.session() as session:
        session.add("target", box)
        list(session.stream(_read(images)))


def _async_stream(address: str, images: Path, box: Box) -> None:
    async def stream() -> None:
        async with AsyncClient(address) as client, client.session() as session:
            await session.add("target", box)
            async for _ in session.stream(_read(images)):
                pass

    asyncio.run(stream())


def _track_command(address: str, images: Path, box: Box) -> None:
    output = images.with_name("track.csv")
    _timed(
        [*_KEEPSIGHT, "track", images, "--box", _text(box), "--server", address, "--output", output]
    )


def _evaluate_command(address: str, images: Path, box: Box) -> None:
    _timed([*_KEEPSIGHT, "evaluate", images.parent])


_WAYS = {
    "library, after `cv2.imdecode`": _library,
    "`Client`, `track`": _client_track,
    "`Client`, `stream`": _client_stream,
    "`AsyncClient`, `stream`": _async_stream,
    "`keepsight track`": _track_command,
    "`keepsight evaluate`": _evaluate_command,
}
