"""The services under test, as processes on loopback."""

import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.servers import ServerProcess

CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, CLIENT_CORES = CORES[:1], CORES[1:] or CORES

_SERVER_ROOTS = ("protos", "server", "cli")
_ALLOCATED_KB = re.compile(r"^(?:RssAnon|VmSwap):\s+(\d+)", re.MULTILINE)
# Without these, glibc maps and unmaps every decoded picture, at the cost of page faults.
_KEEP_FREED_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(1 << 25),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 29),
}


@dataclass(frozen=True)
class Service:
    address: str
    pids: Callable[[], Iterable[int]]

    def cpu_seconds(self) -> float:
        return sum(time.clock_gettime(_cpu_clock_of(pid)) for pid in self.pids())

    def resident_mb(self) -> float:
        return float(sum(psutil.Process(pid).memory_info().rss for pid in self.pids()) / 1e6)

    def proportional_mb(self) -> float:
        """Counts a page that several processes share only in part."""
        return float(sum(psutil.Process(pid).memory_full_info().pss for pid in self.pids()) / 1e6)

    def allocated_mb(self) -> float:
        """Anonymous memory, resident or swapped, so that reclaiming pages cannot lower it."""
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in self.pids())
        return sum(map(int, _ALLOCATED_KB.findall("".join(statuses)))) * 1024 / 1e6


def _cpu_clock_of(pid: int) -> int:
    """What clock_getcpuclockid gives on Linux. The times in /proc count only whole 10 ms."""
    return ~pid << 3 | 2


def pin(pids: Iterable[int], cores: Iterable[int]) -> None:
    for pid in pids:
        for thread in psutil.Process(pid).threads():
            with suppress(ProcessLookupError):
                os.sched_setaffinity(thread.id, cores)


@contextmanager
def _apart_from_client(service: Service) -> Iterator[Service]:
    pin(service.pids(), SERVER_CORE)
    pin([os.getpid()], CLIENT_CORES)
    try:
        yield service
    finally:
        pin([os.getpid()], CORES)


@contextmanager
def keepsight_service(
    workers: int = 1, checkout: Path | None = None, **settings: str
) -> Iterator[Service]:
    """Default settings, so with snapshots to SQLite and metrics. It is held to one core.

    With a `checkout`, it runs that one's server on this one's trackers.
    """
    roots = [str(checkout.resolve() / name) for name in _SERVER_ROOTS] if checkout else []
    path = os.pathsep.join(filter(None, [*roots, os.environ.get("PYTHONPATH")]))
    settings = {"warm_trackers": "all"} | settings
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(Path(folder), {"PYTHONPATH": path}, workers=workers, **settings) as server,
        _apart_from_client(Service(server.address, server.pids)) as service,
    ):
        yield service


@contextmanager
def baseline_service(peer: str, weights: Path) -> Iterator[Service]:
    command = [sys.executable, "-m", "benchmarks.service.baseline", peer, str(weights)]
    environment = os.environ | _KEEP_FREED_MEMORY | {"OPENBLAS_NUM_THREADS": "1"}
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, env=environment) as process:
        assert process.stdout
        address = f"127.0.0.1:{int(process.stdout.readline())}"
        with _apart_from_client(Service(address, lambda: [process.pid])) as service:
            yield service
