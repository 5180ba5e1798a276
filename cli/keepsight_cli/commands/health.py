"""`keepsight health`: exits with 0 only when the server is serving."""

import argparse

from keepsight_cli.arguments.server import (
    DEFAULT_SERVER,
    add_server_options,
    connect,
    one_line_errors,
)
from keepsight_cli.arguments.values import positive_number
from keepsight_cli.errors import CommandError

_TIMEOUT_SECONDS = 5.0


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=positive_number,
        default=_TIMEOUT_SECONDS,
        help="default: %(default)g",
    )
    add_server_options(parser, DEFAULT_SERVER)


@one_line_errors()
def run(arguments: argparse.Namespace) -> None:
    with connect(arguments) as client:
        if not client.health():
            raise CommandError(f"{client.address} is NOT_SERVING: it is starting or stopping")
    print("SERVING")
