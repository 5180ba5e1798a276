"""How the service behaves as load, workers, targets, sessions and frames grow."""

import os
from dataclasses import replace

import numpy as np

from benchmarks.scenes import FPS, HEIGHTS
from benchmarks.service.bench import Bench
from benchmarks.service.load import Camera, Measurement, play
from benchmarks.service.servers import CORES, Service, keepsight_service, pin
from benchmarks.tables import print_table

_LOAD = 0.7
_SIZING_SECONDS = 4
_LATENCY_SECONDS = 12
_SIZING = [
    *((size, "JPEG", 1) for size in HEIGHTS),
    ("1080p", "JPEG", 8),
    ("720p", "H.264", 1),
    ("1080p", "H.264", 1),
    ("1080p", "H.264", 8),
]


def sizing(bench: Bench) -> None:
    rows = []
    with keepsight_service() as service:
        for kind in _SIZING:
            is_goal = kind == ("1080p", "JPEG", 1)
            live = _at_load(bench, service, kind, _LATENCY_SECONDS if is_goal else _SIZING_SECONDS)
            load, median, tail = live.cpu_ms * live.fps / 1000, *map(live.latency_ms, (50, 99))
            rows.append(
                {
                    "frames": f"{kind[0]} {kind[1]}",
                    "targets": str(kind[2]),
                    "cameras per core": f"{_LOAD * 1000 / FPS / live.cpu_ms:.1f}",
                    "load in this run": f"{load:.0%}",
                    **live.cells(),
                }
            )
            if is_goal:
                bench.goal(
                    "p99 latency at 70% load, 1080p",
                    "at most 3x the median",
                    f"{tail / median:.1f}x: {tail:.1f} and {median:.1f} ms, at {load:.0%}",
                    tail <= 3 * median and load >= _LOAD - 0.1,
                )
    print_table(f"Cameras per core, at {FPS} fps and {_LOAD:.0%} load", rows)


def _at_load(
    bench: Bench, service: Service, kind: tuple[str, str, int], seconds: int
) -> Measurement:
    """Live cameras at random phases, whose clocks differ enough that they drift past each other."""
    trial = [bench.camera(25 / kind[2] + 5, *kind, person=person) for person in range(4)]
    total_fps = _LOAD * 1000 / play(service, trial).cpu_ms
    count = max(1, round(total_fps / FPS))
    random = np.random.default_rng(0)
    rates = total_fps / count * random.uniform(0.97, 1.03, count)
    cameras = [
        bench.camera(seconds * fps, *kind, person, fps=fps, window=16, delay=random.random() / fps)
        for person, fps in enumerate(rates)
    ]
    return play(service, cameras)


def workers(bench: Bench) -> None:
    cameras = [bench.camera(60, person=person, window=4) for person in range(8)]
    results = {}
    for count in (1, 2):
        with keepsight_service(count) as service:
            # On a machine of two cores, the client takes its CPU time from the second run.
            pin([os.getpid()], CORES)
            pin(service.pids(), CORES[:count])
            results[count] = play(service, cameras)
    rows = [{"workers, a core each": str(count)} | each.cells() for count, each in results.items()]
    print_table("8 sessions of 1080p JPEG", rows)
    gain = results[2].fps / results[1].fps
    bench.goal(
        "8 sessions on two workers against one", "at least 1.7x", f"{gain:.2f}x", gain >= 1.7
    )


def growth(bench: Bench) -> None:
    base = bench.camera(60, "360p")

    def cameras(targets: int = 1, sessions: int = 1, frames: int = 1) -> list[Camera]:
        boxes = bench.street.scenery(targets, HEIGHTS["360p"])
        return [replace(base, boxes=boxes, count=base.count * frames)] * sessions

    pairs = {}
    for axis in ("targets", "sessions", "frames"):
        with keepsight_service() as service:
            pairs[axis] = [play(service, cameras(**{axis: n})) for n in (3, 30)]
    ratios = {axis: many.cpu_seconds / few.cpu_seconds for axis, (few, many) in pairs.items()}
    bench.goal(
        "ten times the targets, sessions, frames",
        "at most 11x the CPU time",
        ", ".join(f"{ratio:.1f}x" for ratio in ratios.values()),
        max(ratios.values()) <= 11,
    )
    added_mb = {axis: many.resident_mb - few.resident_mb for axis, (few, many) in pairs.items()}
    few, many = (each.resident_mb for each in pairs["frames"])
    bench.goal(
        "memory",
        "at most 3 MB a target, and flat over frames",
        f"{added_mb['targets'] / 27:.1f} MB a target, {added_mb['sessions'] / 27:.1f} MB a session "
        f"with one; {few:.0f} MB, then {many:.0f} MB after ten times the frames",
        added_mb["targets"] / 27 <= 3 and many <= 1.05 * few,
    )
