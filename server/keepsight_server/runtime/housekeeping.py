"""What a worker does every second, beside its calls."""

import asyncio
import logging
import time
from contextlib import suppress

from ..messages import events
from ..store import StoreUnavailable
from ..telemetry import metrics
from ..telemetry.logs import log
from .resources import WorkerResources
from .system import is_short_of_files

_INTERVAL_SECONDS = 1.0
# After a restart or an outage of the store, holders get this long to say that their cameras live.
_SETTLE_SECONDS = 5.0


async def _sweep_events(resources: WorkerResources) -> None:
    """Logs stalls and expiries. One worker does it for its server, and keeps the gauge."""
    while resources.index == 0:
        await asyncio.sleep(_INTERVAL_SECONDS)
        if resources.store.steady_seconds >= _SETTLE_SECONDS:
            with suppress(StoreUnavailable):
                count = await resources.store.write(lambda s: s.sweep_events(events.STALLED))
                resources.meter.set(metrics.STALLED, count)


async def _purge_store(resources: WorkerResources) -> None:
    while True:
        await asyncio.sleep(_INTERVAL_SECONDS)
        await resources.store.purge()


async def _watch_load(resources: WorkerResources) -> None:
    """Meters the worker's time and memory, and says when its open files run out."""

    def clocks() -> tuple[float, float, float]:
        return time.monotonic(), time.process_time(), resources.pool.busy_seconds()

    before, was_short = clocks(), False
    while True:
        await asyncio.sleep(_INTERVAL_SECONDS)
        now = clocks()
        wall, cpu, jobs = (new - old for new, old in zip(now, before, strict=True))
        before = now
        # Jobs show a worker that is starved of CPU; CPU shows the work done on the loop itself.
        resources.meter.add(metrics.BUSY, amount=min(wall, max(cpu, jobs)))
        await resources.memory.release_unused()
        short = is_short_of_files()
        if short and not was_short:
            log("open files are running out; raise the hard limit (ulimit -Hn)", logging.WARNING)
        was_short = short


JOBS = (_sweep_events, _purge_store, _watch_load)
