"""Plays cameras to a service over the generated stubs, and measures what they cost it."""

import asyncio
import itertools
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import grpc
import numpy as np

from benchmarks.scenes import FPS
from benchmarks.service.servers import Service
from keepsight.v1 import tracking_pb2 as pb
from keepsight.v1.tracking_pb2_grpc import TrackingServiceStub
from keepsight_trackers import Box

WARM_UP_FRAMES = 2

_OWN_CONNECTION = [("grpc.use_local_subchannel_pool", 1)]


@dataclass(frozen=True)
class Camera:
    """Sends `count` measured frames: `fps` a second, or else as fast as `window` allows."""

    frames: Sequence[pb.Frame]
    boxes: Sequence[Box]
    count: int
    tracker: str = ""
    window: int = 1
    fps: float | None = None
    delay: float = 0


@dataclass
class Measurement:
    """Playing more cameras into the same measurement adds to it."""

    latencies: list[float] = field(default_factory=list)
    cpu_seconds: float = 0
    wall_seconds: float = 0
    decode_seconds: float = 0
    track_seconds: float = 0
    halfway_mb: float = 0
    resident_mb: float = 0

    def ms_per_frame(self, seconds: float) -> float:
        return seconds * 1000 / len(self.latencies)

    @property
    def cpu_ms(self) -> float:
        return self.ms_per_frame(self.cpu_seconds)

    @property
    def fps(self) -> float:
        return len(self.latencies) / self.wall_seconds

    def latency_ms(self, percentile: float) -> float:
        return float(np.percentile(self.latencies, percentile)) * 1000

    def cells(self) -> dict[str, str]:
        return {
            "CPU ms": f"{self.cpu_ms:.2f}",
            "frames/s": f"{self.fps:.{0 if self.fps >= 10 else 1}f}",
            "p50 ms": f"{self.latency_ms(50):.1f}",
            "p99 ms": f"{self.latency_ms(99):.1f}",
            "MB": f"{self.resident_mb:.0f}",
        }


class _Stream:
    def __init__(self, camera: Camera) -> None:
        self._camera = camera
        self._next_id = 0
        self._channel: Any = None
        self._call: Any = None

    async def open(self, address: str) -> None:
        is_video = self._camera.frames[0].HasField("packet")
        codec = pb.CODEC_H264 if is_video else pb.CODEC_IMAGES
        settings = pb.SessionSettings(tracker=self._camera.tracker, codec=codec)
        for redirects in itertools.count():
            self._channel = grpc.aio.insecure_channel(address, _OWN_CONNECTION)
            stub: Any = TrackingServiceStub(self._channel)
            self._call = stub.Track()
            if (await self._ask(open=pb.Open(settings=settings, redirects=redirects))).HasField(
                "opened"
            ):
                break
            await self._channel.close()
        for number, (x, y, width, height) in enumerate(self._camera.boxes, 1):
            add = pb.Add(box=pb.Box(x=x, y=y, width=width, height=height))
            await self._ask(command=pb.Command(command_id=number, target_id=str(number), add=add))
        for _ in range(WARM_UP_FRAMES):
            await self._call.write(self._next_frame())
            await self._read_result()

    async def play(self, into: Measurement, halfway: asyncio.Event) -> None:
        camera = self._camera
        room = asyncio.Semaphore(camera.window)
        sent_at: dict[int, float] = {}

        async def send() -> None:
            began = time.perf_counter() + camera.delay
            for index in range(camera.count):
                await room.acquire()
                if camera.fps:
                    await asyncio.sleep(began + index / camera.fps - time.perf_counter())
                request = self._next_frame()
                sent_at[request.frame.frame_id] = time.perf_counter()
                await self._call.write(request)

        async def receive() -> None:
            for index in range(camera.count):
                result = await self._read_result()
                into.latencies.append(time.perf_counter() - sent_at.pop(result.frame_id))
                into.decode_seconds += result.timing.decode_us / 1e6
                into.track_seconds += result.timing.track_us / 1e6
                room.release()
                if index == camera.count // 2:
                    halfway.set()

        await asyncio.gather(send(), receive())

    async def close(self) -> None:
        await self._call.write(pb.TrackRequest(close=pb.Close()))
        await self._call.done_writing()
        await self._call.code()
        await self._channel.close()

    async def _ask(self, **kind: Any) -> Any:
        await self._call.write(pb.TrackRequest(**kind))
        return await self._call.read()

    def _next_frame(self) -> pb.TrackRequest:
        frames = self._camera.frames
        request = pb.TrackRequest(frame=frames[self._next_id % len(frames)])
        frame = request.frame
        frame.frame_id, frame.capture_time_us = self._next_id, self._next_id * 1_000_000 // FPS
        if frame.HasField("packet"):
            frame.packet.presentation_time_us = frame.capture_time_us
        self._next_id += 1
        return request

    async def _read_result(self) -> pb.FrameResult:
        """Refuses to measure a frame on which the service did less than the whole job."""
        result: pb.FrameResult = (await self._call.read()).frame_result
        targets = len(self._camera.boxes)
        expected = pb.FRAME_OUTCOME_TRACKED if targets else pb.FRAME_OUTCOME_NO_TARGETS
        if result.outcome != expected or len(result.targets) != targets:
            raise RuntimeError(f"expected {targets} targets, and got: {result}")
        return result


def play(
    service: Service, cameras: Sequence[Camera], into: Measurement | None = None
) -> Measurement:
    """Opening, adding the targets and the first frames come before the clocks start."""
    measurement = into or Measurement()
    asyncio.run(_play(service, cameras, measurement))
    return measurement


async def _play(service: Service, cameras: Sequence[Camera], into: Measurement) -> None:
    streams = [_Stream(camera) for camera in cameras]
    for stream in streams:
        await stream.open(service.address)
    halfway = asyncio.Event()

    async def weigh_halfway() -> None:
        await halfway.wait()
        into.halfway_mb = service.resident_mb()

    cpu, wall = service.cpu_seconds(), time.perf_counter()
    await asyncio.gather(weigh_halfway(), *(stream.play(into, halfway) for stream in streams))
    into.wall_seconds += time.perf_counter() - wall
    into.cpu_seconds += service.cpu_seconds() - cpu
    into.resident_mb = max(into.resident_mb, service.resident_mb())
    await asyncio.gather(*(stream.close() for stream in streams))
