"""`keepsight events`: print the events of the caller's sessions as they come."""

import argparse
import dataclasses
import json
from datetime import datetime

from keepsight_cli.arguments.server import (
    DEFAULT_SERVER,
    add_server_options,
    connect,
    one_line_errors,
)
from keepsight_cli.arguments.values import whole_number
from keepsight_cli.output.tables import box_cell, print_row
from keepsight_client import Event

# Rows come one at a time, so the widths are fixed. A longer cell pushes the others along.
_COLUMNS = {
    "TIME": 19,
    "SESSION": 16,
    "EVENT": 18,
    "TARGET": 12,
    "BOX": 17,
    "CAUSE": 7,
    "CURSOR": 0,
}


def configure(parser: argparse.ArgumentParser) -> None:
    start = parser.add_mutually_exclusive_group()
    start.add_argument("--after", metavar="CURSOR", help="start after this event")
    start.add_argument(
        "--recent",
        metavar="N",
        type=whole_number,
        help="start with only the newest N stored events; default: all of them",
    )
    parser.add_argument("--session", metavar="ID", help="only this session's events")
    parser.add_argument("--no-follow", action="store_true", help="stop after the stored events")
    parser.add_argument("--json", action="store_true", help="print JSON Lines")
    add_server_options(parser, DEFAULT_SERVER)


@one_line_errors()
def run(arguments: argparse.Namespace) -> None:
    with connect(arguments) as client:
        events = client.events(
            arguments.after,
            session_id=arguments.session,
            recent=arguments.recent,
            follow=not arguments.no_follow,
        )
        if not arguments.json:
            print_row(_COLUMNS, _COLUMNS.values())
        for event in events:
            if arguments.json:
                print(json.dumps(dataclasses.asdict(event)), flush=True)
            else:
                print_row(_cells(event), _COLUMNS.values())


def _cells(event: Event) -> tuple[object, ...]:
    return (
        datetime.fromtimestamp(event.time).isoformat(timespec="seconds"),
        event.session_id,
        event.kind,
        event.target_id,
        box_cell(event.box) if event.box else None,
        event.cause,
        event.cursor,
    )
