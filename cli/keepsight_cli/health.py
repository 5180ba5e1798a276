"""`keepsight health`: exits with 0 only when the server is serving."""

import argparse

from keepsight_cli.errors import CommandError
from keepsight_cli.options import positive_number
from keepsight_cli.remote import DEFAULT_SERVER, add_server_options, connect, one_line_errors


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout", metavar="SECONDS", type=positive_number, default=5.0, help="default: 5"
    )
    add_server_options(parser, DEFAULT_SERVER)


@one_line_errors()
def run(arguments: argparse.Namespace) -> None:
    with connect(arguments) as client:
        if not client.health():
            raise CommandError(f"{client.address} is NOT_SERVING: it is starting or stopping")
    print("SERVING")
