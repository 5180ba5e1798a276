"""What the service adds to the work that it cannot avoid."""

import itertools
import os
import time
from collections.abc import Callable, Iterator

import av

from benchmarks.scenes import FPS
from benchmarks.service.bench import Bench
from benchmarks.service.load import WARM_UP_FRAMES, Camera, Measurement, play
from benchmarks.service.servers import (
    CLIENT_CORES,
    SERVER_CORE,
    Service,
    baseline_service,
    keepsight_service,
    pin,
)
from benchmarks.tables import print_table
from keepsight.v1 import tracking_pb2 as pb
from keepsight_server.media.decoding import ImageDecoder
from keepsight_trackers import TargetGroup

_ROUNDS = 4
_IDLE_CAMERAS = 300


def own_cost(bench: Bench) -> None:
    rows, extra_ms = [], []
    with keepsight_service() as service, baseline_service("nanotrack", bench.weights) as bare:
        for size in ("360p", "720p", "1080p"):
            served, alone_ms = _beside(bench, service, size, "JPEG", _decode_and_track)
            extra_ms.append(served.cpu_ms - alone_ms)
            round_trip = play(bare, [bench.camera(500, size, targets=0)])
            rows.append(
                {
                    "JPEG": size,
                    "in the service": f"{served.cpu_ms:.2f}",
                    "in a plain loop": f"{alone_ms:.2f}",
                    "difference": f"{extra_ms[-1]:.2f}",
                    "a bare gRPC round trip": f"{round_trip.cpu_ms:.2f}",
                    "replies' decode time": f"{served.ms_per_frame(served.decode_seconds):.2f}",
                    "replies' track time": f"{served.ms_per_frame(served.track_seconds):.2f}",
                }
            )
        video, decoding_ms = _beside(bench, service, "1080p", "H.264", _decode_video)
    print_table("CPU ms per frame, in the service and outside it", rows)
    bench.goal(
        "the service's own cost per frame: 360p, 720p, 1080p",
        "at most 0.5 ms",
        ", ".join(f"{each:.2f}" for each in extra_ms) + " ms",
        max(extra_ms) <= 0.5,
    )
    ratio = video.cpu_ms / decoding_ms
    bench.goal(
        "1080p H.264, one target, against decoding alone",
        "at most 1.4x",
        f"{ratio:.2f}x: {video.cpu_ms:.1f} and {decoding_ms:.1f} ms",
        ratio <= 1.4,
    )


def _beside(
    bench: Bench,
    service: Service,
    size: str,
    encoding: str,
    loop: Callable[[Camera], Iterator[None]],
) -> tuple[Measurement, float]:
    """Takes turns between the service and a loop over the same frames, on the same core."""
    served, alone_seconds = Measurement(), 0.0
    for turn in range(_ROUNDS):
        person = turn * len(bench.street.people) // _ROUNDS
        camera = bench.camera(100, size, encoding, person=person)
        play(service, [camera], served)
        pin([os.getpid()], SERVER_CORE)
        clock = [time.thread_time() for _ in loop(camera)]
        pin([os.getpid()], CLIENT_CORES)
        alone_seconds += clock[-1] - clock[WARM_UP_FRAMES - 1]
    return served, served.ms_per_frame(alone_seconds)


def _frames(camera: Camera) -> Iterator[pb.Frame]:
    return itertools.islice(itertools.cycle(camera.frames), WARM_UP_FRAMES + camera.count)


def _decode_and_track(camera: Camera) -> Iterator[None]:
    decoder, group = ImageDecoder(), TargetGroup()
    for index, data in enumerate([frame.image for frame in _frames(camera)]):
        if index:
            group.update(decoder.decode(data, group.allowed_reduction()), index / FPS)
        else:
            group.add("target", decoder.decode(data), camera.boxes[0], 0)
        yield


def _decode_video(camera: Camera) -> Iterator[None]:
    decoder = av.CodecContext.create("h264", "r")
    decoder.thread_count = 1
    for frame in _frames(camera):
        decoder.decode(av.Packet(frame.packet.data))
        yield


def idle_cameras(bench: Bench) -> None:
    # Halfway and the end fall on the same place in a group of pictures, with the buffers full.
    cameras = [
        bench.camera(
            200, encoding="H.264", targets=0, fps=FPS, window=4, delay=index / _IDLE_CAMERAS / FPS
        )
        for index in range(_IDLE_CAMERAS)
    ]
    with keepsight_service() as service:
        idle = play(service, cameras)
    print_table(f"{_IDLE_CAMERAS} H.264 cameras at 1080p with no targets", [idle.cells()])
    bench.goal(
        f"{_IDLE_CAMERAS} H.264 cameras with no targets",
        "at most 0.3 ms a frame, and bounded memory",
        f"{idle.cpu_ms:.2f} ms at {idle.fps / _IDLE_CAMERAS:.0f} fps each; "
        f"{idle.halfway_mb:.0f} MB halfway, {idle.resident_mb:.0f} MB at the end",
        idle.cpu_ms <= 0.3 and idle.resident_mb <= 1.1 * idle.halfway_mb,
    )
