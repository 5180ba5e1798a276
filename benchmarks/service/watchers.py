"""What watchers cost, how soon they get a result, and what a session pays when it has none."""

import asyncio
import itertools
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.scenes import FPS
from benchmarks.service.bench import Bench
from benchmarks.service.load import WARM_UP_FRAMES, Camera, Measurement, play
from benchmarks.service.servers import Service, keepsight_service
from benchmarks.tables import print_table
from keepsight_client import AsyncClient
from tests.support.servers import RedisProcess

_WATCHERS, _MOST_WATCHERS = 10, 100
_ROUNDS = 4
_ROUNDS_AGAINST_EARLIER = 20
_PREVIEW_RATE = 15
_MAX_UNWATCHED_RISE = 0.02
_MAX_WATCHED_RISE = 0.15
_MAX_DELAY_MS = 20


@dataclass
class _Case:
    watchers: int
    on_other_worker: bool = False
    preview_rate: float | None = None
    cpu_seconds: float = 0
    frame_count: int = 0
    picture_count: int = 0
    delays: list[float] = field(default_factory=list)

    @property
    def cpu_ms(self) -> float:
        return self.cpu_seconds * 1000 / self.frame_count

    @property
    def delay_ms(self) -> float:
        return statistics.median(self.delays) * 1000


def watchers(bench: Bench) -> None:
    rows, rises, delays = [], [], []
    for store in ("SQLite", "Redis"):
        alone, *watched = cases = [
            _Case(0),
            _Case(_WATCHERS),
            _Case(_WATCHERS, on_other_worker=True),
            _Case(1, on_other_worker=True),
            _Case(_MOST_WATCHERS, on_other_worker=True),
            _Case(1, on_other_worker=True, preview_rate=_PREVIEW_RATE),
        ]
        with _two_workers(store) as services:
            for _, case in itertools.product(range(_ROUNDS), cases):
                asyncio.run(_play(services, bench.camera(100, "720p"), case))
        rows += [_row(store, case, alone) for case in cases]
        rises += [case.cpu_ms / alone.cpu_ms - 1 for case in watched[:2]]
        delays.append(watched[1].delay_ms)
    print_table(f"Watchers of one 720p JPEG camera at {FPS} fps", rows)
    bench.goal(
        f"{_WATCHERS} watchers, on the same and on another worker: SQLite, then Redis",
        f"at most {_MAX_WATCHED_RISE:.0%} more CPU",
        ", ".join(f"{each:+.0%}" for each in rises),
        max(rises) <= _MAX_WATCHED_RISE,
    )
    bench.goal(
        "a result reaches a watcher on another worker: SQLite, Redis",
        f"within {_MAX_DELAY_MS} ms of the sender, at the median",
        ", ".join(f"{each:.1f}" for each in delays) + " ms",
        max(delays) <= _MAX_DELAY_MS,
    )


def against_earlier(bench: Bench) -> None:
    """With no watcher, against the server of another checkout, in many short turns."""
    if bench.earlier is None:
        return
    now, before = Measurement(), Measurement()
    with keepsight_service() as service, keepsight_service(checkout=bench.earlier) as earlier:
        turns = [(service, now), (earlier, before)]
        for number in range(_ROUNDS_AGAINST_EARLIER):
            for each, measurement in turns[:: -1 if number % 2 else 1]:
                play(each, [bench.camera(300, "720p")], measurement)
    rise = now.cpu_ms / before.cpu_ms - 1
    bench.goal(
        "CPU per frame with no watcher, against the server before watching, at 720p",
        f"at most {_MAX_UNWATCHED_RISE:.0%} more",
        f"{rise:+.1%}: {now.cpu_ms:.2f} and {before.cpu_ms:.2f} ms",
        rise <= _MAX_UNWATCHED_RISE,
    )


@contextmanager
def _two_workers(store: str) -> Iterator[list[Service]]:
    """Two servers of one worker each, so that a call's address chooses its worker."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        url = f"sqlite:///{folder}/sessions.db"
        if store == "Redis":
            url = stack.enter_context(RedisProcess(shutil.which("redis-server"), folder)).url
        yield [stack.enter_context(keepsight_service(store=url)) for _ in range(2)]


async def _play(services: list[Service], camera: Camera, case: _Case) -> None:
    jpegs = itertools.cycle([frame.image for frame in camera.frames])
    answered_at: dict[int, float] = {}
    watched_at: list[tuple[int, float]] = []

    async def watch(session_id: str) -> None:
        client = AsyncClient(services[case.on_other_worker].address)
        async for reply in client.watch(session_id, preview_rate=case.preview_rate):
            watched_at.append((reply.frame_id, time.perf_counter()))
            case.picture_count += bool(reply.picture) and reply.frame_id in answered_at

    async with AsyncClient(services[0].address) as client, client.session() as session:
        await session.add("target", camera.boxes[0])
        watching = [asyncio.create_task(watch(session.id)) for _ in range(case.watchers)]
        await asyncio.sleep(0.5)
        for _ in range(WARM_UP_FRAMES):
            await session.track(next(jpegs))
        began, cpu = time.perf_counter(), sum(each.cpu_seconds() for each in services)
        for index in range(1, camera.count + 1):
            reply = await session.track(next(jpegs))
            answered_at[reply.frame_id] = time.perf_counter()
            await asyncio.sleep(began + index / FPS - time.perf_counter())
        case.cpu_seconds += sum(each.cpu_seconds() for each in services) - cpu
        case.frame_count += camera.count
    await asyncio.gather(*watching)
    delays = [at - answered_at[frame_id] for frame_id, at in watched_at if frame_id in answered_at]
    if len(delays) != case.watchers * camera.count:
        raise RuntimeError("a watcher missed results")
    case.delays += delays


def _row(store: str, case: _Case, alone: _Case) -> dict[str, str]:
    who = f"{case.watchers}, on {'another' if case.on_other_worker else 'the same'} worker"
    if case.preview_rate:
        who += f", with {case.picture_count * FPS / case.frame_count:.0f} previews a second"
    return {
        "store": store,
        "watchers": who if case.watchers else "none",
        "CPU ms of both workers": f"{case.cpu_ms:.2f}",
        "against none": f"{case.cpu_ms / alone.cpu_ms - 1:+.0%}" if case.watchers else "",
        "median ms after the sender": f"{case.delay_ms:.1f}" if case.watchers else "",
    }
