"""Many cameras that keep the latest frame, at twice the rate that the server can track."""

import asyncio
import time
from collections.abc import AsyncIterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.faults.scene import image, true_box
from keepsight_client import AsyncClient, AsyncSession, Outcome
from tests.support.servers import ServerProcess

_CAPACITY_SESSIONS = 8
_CAPACITY_FRAMES = 100
_HEALTH_EVERY_SECONDS = 0.05


class _Answer(NamedTuple):
    sent_at: float
    latency: float
    tracked: bool


def measure(folder: Path, sessions: int, seconds: int) -> list[dict[str, str]]:
    with ServerProcess(folder) as server:
        return asyncio.run(_measure(server.address, sessions, seconds))


async def _measure(address: str, count: int, seconds: int) -> list[dict[str, str]]:
    async with AsyncClient(address) as client:
        capacity = await _capacity(client)
        sessions = [await _open(client, keep_latest=True) for _ in range(count)]
        interval, began = count / (2 * capacity), time.monotonic()
        starts = [began + interval * index / count for index in range(count)]
        frames = round(seconds / interval)
        playing = asyncio.gather(
            *(_play(s, start, interval, frames) for s, start in zip(sessions, starts, strict=True))
        )
        checks = []
        while not playing.done():
            asked = time.monotonic()
            if not await client.health():
                raise RuntimeError("the server is not serving")
            checks.append((asked, time.monotonic() - asked))
            await asyncio.sleep(_HEALTH_EVERY_SECONDS)
        answers = [answer for each in playing.result() for answer in each]

    def row(half: int) -> dict[str, str]:
        start, stop = (began + seconds / 2 * edge for edge in (half, half + 1))
        within = [answer for answer in answers if start <= answer.sent_at < stop]
        latencies = [answer.latency for answer in within]
        health = [took for asked, took in checks if start <= asked < stop]
        return {
            "half": ("first", "second")[half],
            "sessions": str(count),
            "capacity": f"{capacity:.0f}/s",
            "offered": f"{2 * len(within) / seconds:.0f}/s",
            "tracked": f"{2 * sum(answer.tracked for answer in within) / seconds:.0f}/s",
            "latency p50": _milliseconds(latencies, 50),
            "latency p99": _milliseconds(latencies, 99),
            "health p50": _milliseconds(health, 50),
            "health, longest": _milliseconds(health, 100),
        }

    return [row(0), row(1)]


async def _open(client: AsyncClient, keep_latest: bool) -> AsyncSession:
    session = await client.session(keep_latest=keep_latest)
    await session.add("figure", true_box(0))
    await session.track(image(0))
    return session


async def _capacity(client: AsyncClient) -> float:
    """Frames a second, with the server never waiting for one."""
    sessions = [await _open(client, keep_latest=False) for _ in range(_CAPACITY_SESSIONS)]
    began = time.monotonic()
    await asyncio.gather(*(_play(session, began, 0, _CAPACITY_FRAMES) for session in sessions))
    elapsed = time.monotonic() - began
    for session in sessions:
        await session.close()
    return _CAPACITY_SESSIONS * _CAPACITY_FRAMES / elapsed


async def _play(session: AsyncSession, start: float, interval: float, count: int) -> list[_Answer]:
    """Latency counts from when a frame was due, so that a sender held back cannot hide it."""
    due = [start + interval * number for number in range(count)]

    async def frames() -> AsyncIterator[bytes]:
        for number, moment in enumerate(due, 1):
            await asyncio.sleep(moment - time.monotonic())
            yield image(number)

    answers: list[_Answer] = []
    async for reply in session.stream(frames(), window=64):
        sent_at = due[len(answers)]
        answers.append(
            _Answer(sent_at, time.monotonic() - sent_at, reply.outcome is Outcome.TRACKED)
        )
    return answers


def _milliseconds(seconds: list[float], percentile: float) -> str:
    return f"{np.percentile(seconds, percentile) * 1000:.0f} ms"
