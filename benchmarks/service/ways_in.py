"""The same jobs, from small to large, through the library, both clients and the command line."""

import asyncio
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from benchmarks import parade
from benchmarks.scenes import FPS, jpeg
from benchmarks.service.bench import Bench
from benchmarks.service.servers import Service, keepsight_service
from benchmarks.tables import print_table
from keepsight_client import AsyncClient, Client, Frame
from keepsight_client import Detection as SentDetection
from keepsight_trackers import Box, Detection, TargetGroup
from keepsight_trackers.evaluation.metrics import Floats

_KEEPSIGHT = [sys.executable, "-m", "keepsight_cli"]
_TARGET_COUNTS, _DETECTION_COUNTS = (1, 20, 200), (1, 50, 500)
_DETECT_EVERY, _SCORE = 5, 0.95
_SHORT_RUN = 6


@dataclass(frozen=True)
class _Job:
    """A folder of JPEGs with `count` figures, which are either boxed at first or detected."""

    images: Path
    count: int
    detected: bool

    @property
    def first_boxes(self) -> dict[str, Box]:
        boxes = [] if self.detected else parade.boxes(self.count, 0)
        return {str(number): box for number, box in enumerate(boxes)}

    def steps(self) -> Iterator[tuple[int, bytes, list[Box] | None]]:
        """Each frame's index, JPEG and detected boxes."""
        for index, path in enumerate(sorted(self.images.iterdir())):
            detects = self.detected and index % _DETECT_EVERY == 0
            yield index, path.read_bytes(), parade.boxes(self.count, index) if detects else None

    def frames(self) -> Iterator[Frame]:
        for index, data, boxes in self.steps():
            found = [SentDetection(box, _SCORE) for box in boxes] if boxes else None
            yield Frame(data, index / FPS, detections=found)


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
    rows = []
    jobs = [(count, False) for count in _TARGET_COUNTS] + [(n, True) for n in _DETECTION_COUNTS]
    with keepsight_service() as service:
        for count, detected in jobs:
            frames = bench.scaled(300 if count == 1 else 50)
            circle = [jpeg(picture) for picture in parade.pictures(count)]
            jpegs = [circle[index % len(circle)] for index in range(_SHORT_RUN + frames)]
            row = {"job": f"{count} {'detections' if detected else 'targets'}"}
            for name, way in _WAYS.items():
                # A short run is subtracted from a long one, which leaves out the cost of starting.
                *_, short, long = (
                    _cost(way, service, each, count, detected)
                    for each in (jpegs[:2], jpegs[:_SHORT_RUN], jpegs)
                )
                caller, server = (long - short) * 1000 / frames
                row[name] = f"{caller:.1f}" + ("" if way is _library else f" + {server:.1f}")
            rows.append(row)
    print_table("CPU ms per 720p JPEG frame: the caller's, and the server's", rows)


def _cost(
    way: Callable[[str, _Job], None],
    service: Service,
    jpegs: list[bytes],
    count: int,
    detected: bool,
) -> Floats:
    """Seconds of the caller's CPU and of the server's."""

    def clocks() -> Floats:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        caller = time.process_time() + children.ru_utime + children.ru_stime
        return np.array([caller, service.cpu_seconds()])

    with tempfile.TemporaryDirectory() as name:
        job = _Job(Path(name, "img"), count, detected)
        job.images.mkdir()
        for index, data in enumerate(jpegs):
            (job.images / f"{index:06}.jpg").write_bytes(data)
        before = clocks()
        way(service.address, job)
        return clocks() - before


def _library(address: str, job: _Job) -> None:
    group = TargetGroup()
    for index, data, boxes in job.steps():
        picture = np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR))
        found = [Detection(box, _SCORE) for box in boxes] if boxes else None
        group.update(picture, index / FPS, found)
        for name, box in job.first_boxes.items() if index == 0 else ():
            group.add(name, picture, box, time=0)


def _client(address: str, job: _Job) -> None:
    with Client(address) as client, client.session() as session:
        for name, box in job.first_boxes.items():
            session.add(name, box)
        for _ in session.stream(job.frames()):
            pass


def _async_client(address: str, job: _Job) -> None:
    async def stream() -> None:
        async with AsyncClient(address) as client, client.session() as session:
            for name, box in job.first_boxes.items():
                await session.add(name, box)
            async for _ in session.stream(job.frames()):
                pass

    asyncio.run(stream())


def _track_command(address: str, job: _Job) -> None:
    options: list[str | Path] = [f"--box={_text(box)}" for box in job.first_boxes.values()]
    if job.detected:
        detections = job.images.with_name("det.txt")
        detections.write_text(
            "".join(
                f"{index + 1},-1,{_text(box)},{_SCORE}\n"
                for index, _, boxes in job.steps()
                for box in boxes or ()
            )
        )
        options = ["--detections", detections, f"--detect-every={_DETECT_EVERY}"]
    options += [f"--fps={FPS}", "--server", address, "--output", job.images.with_name("rows.csv")]
    _timed([*_KEEPSIGHT, "track", job.images, *options])


def _text(box: Box) -> str:
    return ",".join(map(str, box))


_WAYS = {
    "library": _library,
    "`Client`": _client,
    "`AsyncClient`": _async_client,
    "`keepsight track`": _track_command,
}
