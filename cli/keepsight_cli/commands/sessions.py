"""`keepsight sessions`: list, inspect and delete the caller's sessions."""

import argparse

from keepsight_cli.arguments.server import (
    DEFAULT_SERVER,
    add_server_options,
    connect,
    one_line_errors,
)
from keepsight_cli.errors import CommandError, printable
from keepsight_cli.output.tables import print_json, print_table
from keepsight_client import SessionInfo

_HEADINGS = "ID STATUS TRACKER WORKER TARGETS FRAMES SKIPPED LAST-FRAME LABELS"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        default="list",
        choices=("list", "inspect", "delete"),
        help="default: list",
    )
    parser.add_argument("ids", nargs="*", metavar="ID", help="the sessions to inspect or delete")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_server_options(parser, DEFAULT_SERVER)


@one_line_errors()
def run(arguments: argparse.Namespace) -> None:
    if (arguments.action == "list") == bool(arguments.ids):
        raise CommandError("write 'sessions list', 'sessions inspect ID' or 'sessions delete ID'")
    with connect(arguments) as client:
        if arguments.action == "delete":
            for session_id in arguments.ids:
                client.delete_session(session_id)
                print(f"deleted {printable(session_id)}")
            return
        sessions = list(map(client.get_session, arguments.ids)) or client.list_sessions()
    if arguments.json:
        print_json(sessions)
        return
    print_table([_HEADINGS.split(), *map(_summary, sessions)])
    if arguments.action == "inspect":
        print()
        _print_targets(sessions)


def _summary(session: SessionInfo) -> tuple[object, ...]:
    return (
        session.id,
        "connected" if session.connected else "detached",
        session.tracker,
        session.worker or None,
        session.target_count,
        session.frame_count,
        session.skipped_frame_count,
        None if session.last_frame_age is None else f"{session.last_frame_age:.1f} s ago",
        ", ".join(f"{name}={value}" for name, value in session.labels.items()) or None,
    )


def _print_targets(sessions: list[SessionInfo]) -> None:
    rows = [
        (
            session.id,
            target.id,
            target.state,
            f"{target.confidence:.2f}",
            ",".join(f"{value:.0f}" for value in target.box),
            target.origin,
            target.label or None,
        )
        for session in sessions
        for target in session.targets.values()
    ]
    print_table([("SESSION", "TARGET", "STATE", "CONFIDENCE", "BOX", "ORIGIN", "LABEL"), *rows])
