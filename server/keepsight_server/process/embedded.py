"""A private server inside the calling process."""

import asyncio
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from pydantic import SecretStr

from keepsight_trackers import UnknownTrackerError, use_one_thread, warm_up

from ..api.access import Access
from ..limits import MAX_TARGETS
from ..runtime.shared_state import SharedState
from ..settings import Settings
from .worker import run_worker

_HISTORY_MEGABYTES = 128  # the memory is the calling program's


@contextmanager
def embedded_server(tracker: str | None = None) -> Iterator[str]:
    """Yields the loopback address of a server that stores nothing on disk.

    `tracker` is compiled first; any other, when a session asks for it.
    """
    if tracker:
        with suppress(UnknownTrackerError):  # opening the session reports it
            warm_up(tracker)
    use_one_thread()
    # Constructed, not read from the environment, whose settings are for the user's own server.
    settings = Settings.model_construct(
        listen="127.0.0.1:0",
        store=SecretStr("sqlite:///:memory:"),
        max_targets=MAX_TARGETS,
        history_megabytes=_HISTORY_MEGABYTES,
    )
    address: Future[str] = Future()
    stop: Future[None] = Future()

    async def serve() -> None:
        try:
            async with run_worker(settings, Access(settings), SharedState(1), 0) as bound:
                address.set_result(str(bound))
                await asyncio.wrap_future(stop)
        except Exception as error:
            address.set_exception(error)

    thread = threading.Thread(target=asyncio.run, args=(serve(),), name="keepsight", daemon=True)
    thread.start()
    try:
        yield address.result()
    finally:
        stop.set_result(None)
        thread.join()
