"""`keepsight trackers`: the trackers, or one tracker's parameters."""

import argparse

from keepsight_cli.arguments.server import add_server_options, connect, one_line_errors
from keepsight_cli.errors import CommandError
from keepsight_cli.output.tables import print_json, print_table
from keepsight_client import TrackerInfo


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="show this tracker's parameters")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_server_options(parser, default=None)


@one_line_errors()
def run(arguments: argparse.Namespace) -> None:
    with connect(arguments) as client:
        trackers = {tracker.name: tracker for tracker in client.list_trackers()}
    if arguments.name and arguments.name not in trackers:
        raise CommandError(f"unknown tracker '{arguments.name}'; choose from {', '.join(trackers)}")
    if arguments.json:
        print_json(trackers.get(arguments.name) or list(trackers.values()))
    elif arguments.name:
        _print_parameters(trackers[arguments.name])
    else:
        print_table(
            (f"{name} (default)" if tracker.default else name, tracker.summary)
            for name, tracker in trackers.items()
        )


def _print_parameters(tracker: TrackerInfo) -> None:
    print_table([(f"{tracker.name}:", tracker.summary)])
    print()
    rows = [
        (each.name, each.default, f"{each.minimum} to {each.maximum}", each.description)
        for each in tracker.parameters
    ]
    print_table([("PARAMETER", "DEFAULT", "RANGE", "EFFECT"), *rows])
