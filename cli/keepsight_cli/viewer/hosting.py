"""Runs the viewer's web server on a thread of its own."""

import asyncio
import logging
import socket
import ssl
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

from keepsight_cli.arguments.viewing import listen_errors
from keepsight_server.network import Address, explain_listen_errors

_SHUTDOWN_SECONDS = 1.0

_log = logging.getLogger("keepsight_cli.viewer")


@contextmanager
def serve(app: web.Application, address: Address, https: ssl.SSLContext | None) -> Iterator[str]:
    """Yields the address to open in a browser."""
    with listen_errors(), explain_listen_errors(address):
        listener = socket.create_server(address, family=address.family)
    stop: Future[None] = Future()
    _log.addFilter(_is_our_fault)

    async def run() -> None:
        # A request ends with its connection, so a page that has left costs the server nothing.
        runner = web.AppRunner(
            app,
            access_log=None,
            logger=_log,
            handler_cancellation=True,
            shutdown_timeout=_SHUTDOWN_SECONDS,
        )
        await runner.setup()
        await web.SockSite(runner, listener, ssl_context=https).start()
        await asyncio.wrap_future(stop)
        await runner.cleanup()

    host = "localhost" if address.host in ("0.0.0.0", "::") else address.host
    url = f"{'https' if https else 'http'}://{Address(host, listener.getsockname()[1])}/"
    thread = threading.Thread(target=asyncio.run, args=(run(),), name="viewer", daemon=True)
    thread.start()
    try:
        yield url
    finally:
        stop.set_result(None)
        thread.join()


def _is_our_fault(record: logging.LogRecord) -> bool:
    """The complaint about a malformed request would quote it, cookies and all."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
