"""The life of a worker process: warm up, serve until told to stop, drain."""

import asyncio
import gc
import multiprocessing
import os
import signal
import sys
import threading

import uvloop

from keepsight_trackers import DEFAULT_TRACKER, TargetGroup, tracker_names, use_one_thread, warm_up
from keepsight_trackers.evaluation.drawing import backdrop

from ..api.access import Access
from ..runtime.shared_state import SharedState
from ..runtime.system import return_free_memory, unload_library
from ..settings import Settings
from ..telemetry.logs import log
from .worker import run_worker

_COMPILER = "libllvmlite"
_WARM_UP_SIZE = 160, 120
_WARM_UP_BOX = 60, 40, 40, 40


def run(settings: Settings, access: Access, shared: SharedState, index: int) -> None:
    use_one_thread()
    for name in _trackers_to_warm(settings):
        _warm_up(name)
    # Without this, each full collection walks all of Numba's objects, in the middle of a frame.
    gc.collect()
    gc.freeze()
    return_free_memory()
    unload_library(_COMPILER)
    uvloop.run(_serve(settings, access, shared, index))


def _trackers_to_warm(settings: Settings) -> tuple[str, ...]:
    if settings.warm_trackers == "all" and _compiled_in_a_child():
        return (DEFAULT_TRACKER,)
    keywords = {"all": tracker_names(), "none": ()}
    named = tuple(name.strip() for name in settings.warm_trackers.split(","))
    return keywords.get(settings.warm_trackers, named)


def _compiled_in_a_child() -> bool:
    """Fills the disk cache, so that the worker need load only the trackers that it uses."""
    if sys.platform != "linux":  # elsewhere a fork is unsafe, and a new process takes too long
        return False
    child = multiprocessing.get_context("fork").Process(target=_compile_all)
    child.start()
    child.join()
    return child.exitcode == 0


def _compile_all() -> None:
    def end_with_worker() -> None:
        """An orphan would hold the worker's pipes open, and so delay the server's stop."""
        worker = multiprocessing.parent_process()
        assert worker is not None
        worker.join()
        os._exit(1)

    threading.Thread(target=end_with_worker, daemon=True).start()
    warm_up()


def _warm_up(tracker: str) -> None:
    """Loads the kernels and fills the tables that a tracker builds on first use.

    Otherwise the sessions that move here after a restart would all wait for that.
    """
    group, picture = TargetGroup(tracker), backdrop(*_WARM_UP_SIZE)
    group.add("warm-up", picture, _WARM_UP_BOX)
    group.update(picture)


async def _serve(settings: Settings, access: Access, shared: SharedState, index: int) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    loop.add_signal_handler(signal.SIGTERM, stop.set)
    supervisor = multiprocessing.parent_process()
    assert supervisor is not None
    loop.add_reader(supervisor.sentinel, stop.set)  # an orphan would keep the port
    async with run_worker(settings, access, shared, index):
        log("worker ready", worker=index)
        await stop.wait()
        loop.remove_reader(supervisor.sentinel)
