"""The parent process: checks the settings, holds the ports, and keeps the workers running."""

import logging
import multiprocessing
import os
import signal
import sys
import time
from contextlib import ExitStack, closing, suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

import loky

from ..api.access import Access
from ..errors import StartupError
from ..network import KERNEL_BALANCES, Address, reserve
from ..runtime.crashes import record_crash
from ..runtime.shared_state import SharedState
from ..runtime.system import raise_open_file_limit
from ..settings import OFF, Settings
from ..store import StoreError, StoreFullError, open_store
from ..telemetry import metrics
from ..telemetry.exporter import WorkerCollector, export
from ..telemetry.logs import configure_logging, log

_POLL_SECONDS = 0.1
_MIN_RESTART_SECONDS = 1.0  # between two starts of a worker that keeps dying
_DRAIN_SECONDS = 25  # a worker that takes longer to save its sessions is killed


def serve(settings: Settings) -> None:
    """Serves until SIGTERM or SIGINT, then drains. Raises StartupError."""
    configure_logging(settings)
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # gRPC's own lines are neither JSON nor of use
    # A worker's history fills fresh memory, where huge pages spare a raw frame 1,500 page faults.
    os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")
    access = Access(settings)
    raise_open_file_limit()
    _prepare_store(settings)
    with ExitStack() as stack:
        ports = {"listen": settings.listen, "health_listen": settings.health_listen}
        addresses = {
            name: str(stack.enter_context(reserve(Address.parse(address))))
            for name, address in ports.items()
            if (name, address) != ("health_listen", OFF)
        }
        workers = _Workers(settings.model_copy(update=addresses), access)
        if settings.metrics_listen != OFF:
            collector = WorkerCollector(workers.meters, workers.pids)
            exporter = export(Address.parse(settings.metrics_listen), collector)
            addresses["metrics_listen"] = str(stack.enter_context(exporter))
        log("starting; the first start compiles the trackers", workers=len(workers.meters))
        stack.callback(workers.stop)
        workers.supervise(addresses)


def _prepare_store(settings: Settings) -> None:
    try:
        with closing(open_store(settings)) as store:
            store.prepare()
            store.purge()
    except StoreFullError as error:  # only a running server can delete sessions
        log("store is full", logging.WARNING, error=str(error))
    except StoreError as error:
        raise StartupError(f"cannot open the store: {error}") from None


class _Workers:
    def __init__(self, settings: Settings, access: Access) -> None:
        count = (settings.workers or loky.cpu_count()) if KERNEL_BALANCES else 1
        self._shared = SharedState(count)
        self.meters = self._shared.metrics.meters()
        self._settings = settings
        self._access = access
        self._processes: dict[int, BaseProcess] = {}
        self._started_at = [-_MIN_RESTART_SECONDS] * count
        self._stopping = False

    def pids(self) -> dict[int, int]:
        return {index: each.pid for index, each in list(self._processes.items()) if each.pid}

    def supervise(self, addresses: dict[str, str]) -> None:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "_stopping", True))
        serving = False
        while not self._stopping:
            self._start_missing()
            wait([process.sentinel for process in self._processes.values()], _POLL_SECONDS)
            if not serving and all(meter.get(metrics.READY) for meter in self.meters):
                serving = True
                log("serving", **addresses)
            if not self._stopping:
                self._reap_dead(serving)

    def stop(self) -> None:
        log("stopping")
        for process in self._processes.values():
            process.terminate()
        deadline = time.monotonic() + self._settings.drain_delay + _DRAIN_SECONDS
        for process in self._processes.values():
            process.join(max(deadline - time.monotonic(), 0))
            process.kill()

    def _start_missing(self) -> None:
        for index, started_at in enumerate(self._started_at):
            now = time.monotonic()
            if index not in self._processes and now - started_at >= _MIN_RESTART_SECONDS:
                process = multiprocessing.get_context("spawn").Process(
                    target=_work, args=(self._settings, self._access, self._shared, index)
                )
                process.start()
                self._processes[index], self._started_at[index] = process, now

    def _reap_dead(self, serving: bool) -> None:
        for index, process in list(self._processes.items()):
            if process.is_alive():
                continue
            del self._processes[index]
            # One that fails by itself before the first start would fail again.
            if not serving and process.exitcode == 1:
                raise StartupError("a worker failed to start; the log above says why")
            log("worker died", logging.WARNING, worker=index, exit_code=process.exitcode)
            self.meters[index].clear_gauges()
            self._shared.forget_sessions(index)
            self._record_crash(index)
            self.meters[index].add(metrics.RESTARTS)

    def _record_crash(self, index: int) -> None:
        try:
            for digest, mark in self._shared.frames_in_progress[index].take_marks().items():
                with closing(open_store(self._settings)) as store:
                    record_crash(store, digest, mark)
        except StoreError as error:
            log("cannot record the frames of a crash", logging.WARNING, error=str(error))


def _work(settings: Settings, access: Access, shared: SharedState, index: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the supervisor too
    configure_logging(settings)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # or it starts a thread per core as it loads
    if sys.platform == "linux":
        # A woken thread then waits for the running one, whose GIL it would need anyway.
        with suppress(OSError):
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    try:
        from . import worker_process  # the supervisor has no use for OpenCV and Numba

        worker_process.run(settings, access, shared, index)
    except Exception:
        log("worker failed", logging.ERROR, worker=index)
        sys.exit(1)
