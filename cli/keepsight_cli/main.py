"""Picks the command and turns its failures into one line and an exit status.

Only the command that was asked for is imported, which keeps `--help` and the health check quick.
"""

import argparse
import importlib
import os
import sys
from typing import NoReturn

from keepsight_cli.arguments.boxes import join_box_words
from keepsight_cli.errors import CommandError, UsageError, report

COMMANDS = {
    "serve": "Run the tracking service.",
    "track": "Follow boxes or detections through a video, a folder of images or a camera.",
    "view": "See a server's cameras in a browser, and draw boxes to follow.",
    "evaluate": "Score trackers on labelled clips.",
    "demo": "Track a drawn car behind an obstacle, and write the video.",
    "trackers": "List the trackers, or show one tracker's parameters.",
    "sessions": "List, inspect, watch or delete a server's sessions.",
    "events": "Print what happens to targets, cameras and sessions, as it happens.",
    "health": "Exit with 0 if a server is serving.",
}

_USAGE_STATUS = 2
_INTERRUPTED_STATUS = 130
_BROKEN_PIPE_STATUS = 141


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        report(f"{message} (see '{self.prog} --help')")
        sys.exit(_USAGE_STATUS)


class _ShowVersion(argparse.Action):
    def __call__(self, *_: object, **__: object) -> NoReturn:
        from importlib.metadata import version

        print(f"keepsight {version('keepsight')}")
        sys.exit(0)


def _top_parser() -> _Parser:
    parser = _Parser(prog="keepsight", description="Follow objects through video, as a service.")
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


def _run(words: list[str]) -> None:
    if not words or words[0] not in COMMANDS:
        _top_parser().parse_args(words or ["--help"])
        return
    name, *options = words
    command = importlib.import_module(f"keepsight_cli.commands.{name}")
    parser = _Parser(prog=f"keepsight {name}", description=COMMANDS[name], allow_abbrev=False)
    command.configure(parser)
    try:
        command.run(parser.parse_intermixed_args(join_box_words(options)))
    except UsageError as error:
        parser.error(str(error))


def main(words: list[str] | None = None) -> None:
    """Run the command line given in `words`, or the process's own."""
    # gRPC's C core writes its own notes to standard error, among our one-line messages.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    try:
        _run(sys.argv[1:] if words is None else words)
        sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED_STATUS)
    except BrokenPipeError:
        # The reader (`head`, say) has gone; without this, Python complains as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(_BROKEN_PIPE_STATUS)
    except (CommandError, OSError) as error:
        report(error)
        sys.exit(1)
