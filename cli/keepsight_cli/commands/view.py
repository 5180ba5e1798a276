"""`keepsight view`: serve the live viewer, as a client of any server."""

import argparse
import threading
from contextlib import suppress

from keepsight_cli.arguments.server import DEFAULT_SERVER, add_server_options, one_line_errors
from keepsight_cli.errors import printable
from keepsight_cli.signals import treat_stop_signals_as_interrupts
from keepsight_cli.viewer.launch import server_viewer

_DEFAULT_LISTEN = "127.0.0.1:8750"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--listen",
        default=_DEFAULT_LISTEN,
        metavar="HOST:PORT",
        help=f"beyond loopback, each visitor signs in with a token; default: {_DEFAULT_LISTEN}",
    )
    add("--https-cert", metavar="FILE", help="a PEM certificate chain, which turns HTTPS on")
    add("--https-key", metavar="FILE", help="the key of that certificate")
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a host name that visitors open the viewer by; they then sign in",
    )
    add(
        "--no-sign-in",
        action="store_true",
        help="let anyone who reaches the viewer use a server that has no tokens",
    )
    add_server_options(parser, DEFAULT_SERVER)


@one_line_errors()
def run(arguments: argparse.Namespace) -> None:
    treat_stop_signals_as_interrupts()
    with server_viewer(arguments) as url, suppress(KeyboardInterrupt):
        print(f"Open {url} to see the cameras of {printable(arguments.server)}", flush=True)
        threading.Event().wait()
