"""Keepsight and the two baselines on the same frames, varying one thing at a time."""

from contextlib import ExitStack
from dataclasses import dataclass

from benchmarks.service.bench import Bench
from benchmarks.service.load import Measurement, play
from benchmarks.service.servers import Service, baseline_service, keepsight_service
from benchmarks.tables import print_table
from keepsight_trackers import tracker_names

_CSRT_SHARE_OF_FRAMES = 1 / 6  # it is too slow to be given them all


@dataclass(frozen=True)
class _Case:
    """The services take turns, `rounds` times over, each time on another person."""

    size: str = "1080p"
    encoding: str = "JPEG"
    targets: int = 1
    sessions: int = 1
    drone: bool = False
    rounds: int = 4
    frames: int = 60


_ONE_TARGET = [_Case("360p"), _Case("720p"), _Case("720p", drone=True), _Case()]
_CROWD = _Case(targets=32, rounds=1, frames=40)
# Each list gets new processes and rises in memory, as a process seldom gives memory back.
_AXES = [
    [*_ONE_TARGET, _Case("4K", rounds=2, frames=30)],
    [
        _Case(encoding="H.264", rounds=2, frames=50),
        _Case(encoding="raw", rounds=2, frames=50),
        _Case(targets=8, rounds=1, frames=50),
        _CROWD,
    ],
    [
        _Case("360p", sessions=count, rounds=1, frames=frames)
        for count, frames in ((8, 30), (64, 8))
    ],
]


def compare(bench: Bench) -> None:
    results: dict[_Case, dict[str, Measurement]] = {}
    for cases in _AXES:
        with ExitStack() as stack:
            services = {
                "Keepsight": stack.enter_context(keepsight_service()),
                "NanoTrack": stack.enter_context(baseline_service("nanotrack", bench.weights)),
                "CSRT": stack.enter_context(baseline_service("csrt", bench.weights)),
            }
            results |= {case: _measure(bench, case, services) for case in cases}
    rows = [
        {
            "frames": f"{case.size} {case.encoding}" + (", drone" if case.drone else ""),
            "targets": str(case.targets),
            "sessions": str(case.sessions),
            "service": name,
            **measurement.cells(),
            "CPU against Keepsight": f"{measurement.cpu_ms / by_service['Keepsight'].cpu_ms:.1f}x",
        }
        for case, by_service in results.items()
        for name, measurement in by_service.items()
    ]
    print_table("Beside the baselines", rows)
    for cases, peer, divisor, measure in (
        (_ONE_TARGET, "NanoTrack", 3, "one target: 360p, 720p, 720p drone, 1080p"),
        (_ONE_TARGET, "CSRT", 6, "one target: 360p, 720p, 720p drone, 1080p"),
        ([_CROWD], "NanoTrack", 8, "32 targets at 1080p"),
    ):
        ratios = [results[case][peer].cpu_ms / results[case]["Keepsight"].cpu_ms for case in cases]
        bench.goal(
            f"server CPU per frame, {measure}",
            f"at most 1/{divisor} of the {peer} service's",
            ", ".join(f"1/{ratio:.1f}" for ratio in ratios),
            min(ratios) >= divisor,
        )


def _measure(bench: Bench, case: _Case, services: dict[str, Service]) -> dict[str, Measurement]:
    scene = bench.drone if case.drone else bench.street
    measurements = {name: Measurement() for name in services}
    for turn in range(case.rounds):
        person = turn * len(scene.people) // case.rounds
        for name, service in services.items():
            frames = case.frames * (_CSRT_SHARE_OF_FRAMES if name == "CSRT" else 1)
            cameras = [
                bench.camera(frames, case.size, case.encoding, case.targets, person + each, scene)
                for each in range(case.sessions)
            ]
            play(service, cameras, measurements[name])
    return measurements


def every_tracker(bench: Bench) -> None:
    with keepsight_service() as service:
        rows = [
            {"tracker": f"`{name}`"}
            | play(service, [bench.camera(100, "720p", tracker=name)]).cells()
            for name in tracker_names()
        ]
    print_table("Every tracker, on 720p JPEG", rows)
