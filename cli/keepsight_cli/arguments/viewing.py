"""The options with which a command shows its own session in the viewer."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

from keepsight_cli.errors import CommandError, UsageError
from keepsight_server.errors import StartupError
from keepsight_server.network import Address

_ANY_FREE_PORT = "127.0.0.1:0"


def add_view_options(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument("--view", action="store_true", help=purpose)
    parser.add_argument(
        "--listen",
        metavar="HOST:PORT",
        help="where on loopback --view listens; default: a free port",
    )


def check_view_options(arguments: argparse.Namespace) -> None:
    if arguments.listen and not arguments.view:
        raise UsageError("--listen needs --view")
    view_address(arguments)


def view_address(arguments: argparse.Namespace) -> Address:
    with listen_errors():
        address = Address.parse(arguments.listen or _ANY_FREE_PORT)
        if not address.is_loopback:
            raise UsageError("--view listens only on loopback; to share, use 'keepsight view'")
    return address


@contextmanager
def listen_errors() -> Iterator[None]:
    try:
        yield
    except StartupError as error:
        raise CommandError(str(error)) from error
