"""`keepsight sessions`: list, inspect, watch and delete the caller's sessions."""

import argparse

from keepsight_cli.arguments.server import (
    DEFAULT_SERVER,
    add_server_options,
    connect,
    one_line_errors,
)
from keepsight_cli.arguments.values import name_and_value
from keepsight_cli.errors import CommandError, UsageError, printable
from keepsight_cli.output.rows import print_watched
from keepsight_cli.output.tables import box_cell, print_json, print_table
from keepsight_client import SessionInfo

_HEADINGS = "ID STATUS TRACKER WORKER TARGETS FPS FRAMES SKIPPED LAST-FRAME LABELS"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        default="list",
        choices=("list", "inspect", "watch", "delete"),
        help="default: list",
    )
    parser.add_argument("ids", nargs="*", metavar="ID", help="the sessions to act on")
    parser.add_argument(
        "--label",
        metavar="NAME=VALUE",
        type=name_and_value,
        action="append",
        default=[],
        help="list only the sessions with this label; repeat it to ask for several",
    )
    parser.add_argument(
        "--stalled", action="store_true", help="list only the sessions whose frames have stopped"
    )
    parser.add_argument("--json", action="store_true", help="print JSON, or JSON Lines for a watch")
    add_server_options(parser, DEFAULT_SERVER)


@one_line_errors()
def run(arguments: argparse.Namespace) -> None:
    _check(arguments)
    with connect(arguments) as client:
        if arguments.action == "watch":
            print_watched(client.watch(arguments.ids[0]), arguments.json)
            return
        if arguments.action == "delete":
            for session_id in arguments.ids:
                client.delete_session(session_id)
                print(f"deleted {printable(session_id)}")
            return
        sessions = list(map(client.get_session, arguments.ids)) or client.list_sessions(
            labels=dict(arguments.label), stalled=arguments.stalled or None
        )
    if arguments.json:
        print_json(sessions)
        return
    print_table([_HEADINGS.split(), *map(_summary, sessions)])
    if arguments.action == "inspect":
        print()
        _print_targets(sessions)


def _check(arguments: argparse.Namespace) -> None:
    if (arguments.action == "list") == bool(arguments.ids):
        raise CommandError(
            "write 'sessions list', 'sessions inspect ID', 'sessions watch ID' "
            "or 'sessions delete ID'"
        )
    if arguments.action == "watch" and len(arguments.ids) > 1:
        raise UsageError("watch one session at a time")
    if arguments.ids and (arguments.label or arguments.stalled):
        raise UsageError("--label and --stalled go with 'sessions list' only")
    if len(dict(arguments.label)) < len(set(arguments.label)):
        raise UsageError("a session has one value for each label, so give each name once")


def _status(session: SessionInfo) -> str:
    if session.connected:
        return "stalled" if session.stalled else "connected"
    return "detached,stalled" if session.stalled else "detached"


def _summary(session: SessionInfo) -> tuple[object, ...]:
    return (
        session.id,
        _status(session),
        session.tracker,
        session.worker or None,
        session.target_count,
        f"{session.frame_rate:.1f}" if session.frame_rate else None,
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
            box_cell(target.box),
            target.origin,
            target.label or None,
        )
        for session in sessions
        for target in session.targets.values()
    ]
    print_table([("SESSION", "TARGET", "STATE", "CONFIDENCE", "BOX", "ORIGIN", "LABEL"), *rows])
