"""`keepsight track`: follow boxes through a file, folder or camera."""

import argparse
import itertools
import logging
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from keepsight_cli import options
from keepsight_cli.boxes import FirstBox, parse_boxes
from keepsight_cli.destinations import check_destinations, check_not_media
from keepsight_cli.errors import CommandError, report
from keepsight_cli.progress import progress_bar
from keepsight_cli.remote import add_server_options, connect, credential_files, one_line_errors
from keepsight_cli.rows import FORMATS, RowWriter, format_of
from keepsight_cli.starts import start_targets
from keepsight_cli.tally import Tally
from keepsight_client import Client, Frame, Outcome, Reply, Session, State
from keepsight_client.sources import Source, open_source


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a video file, a folder of images, or a camera's URL")
    add(
        "--box",
        action="append",
        required=True,
        metavar="[NAME=]X,Y,W,H[@FRAME]",
        help="a target's first box, in pixels; repeat for more targets",
    )
    add(
        "--start-frame",
        type=options.whole_number,
        default=0,
        metavar="N",
        help="the frame of each box that names none, counting from 0",
    )
    add("--frames", type=options.whole_number, metavar="N", help="stop after this many frames")
    add("--tracker", metavar="NAME", help="one of 'keepsight trackers'; default: the server's")
    for name, reader, text in (
        ("--param", options.parameter, "a parameter of the tracker"),
        ("--label", options.name_and_value, "a note that 'keepsight sessions' shows"),
    ):
        add(name, type=reader, action="append", default=[], metavar="NAME=VALUE", help=text)
    add(
        "--lost-timeout",
        type=options.positive_number,
        metavar="SECONDS",
        help="how long a target may go unseen before it ends; default: 60",
    )
    add("--end-on-exit", action="store_true", help="end a target that leaves the picture")
    add("--output", type=Path, metavar="FILE", help="write rows here, not to standard output")
    add("--format", choices=FORMATS, help="default: by the file's name (.csv, .jsonl, .txt)")
    add("--render", type=Path, metavar="FILE.mp4", help="write a video with the boxes drawn")
    add("--fps", type=options.positive_number, help="the frame rate of a folder; default: 30")
    add(
        "--keep-latest",
        action=argparse.BooleanOptionalAction,
        help="skip frames when tracking falls behind; default: for cameras only",
    )
    add(
        "--reconnect-timeout",
        type=options.positive_number,
        metavar="SECONDS",
        help="give up on a camera that has dropped after this long; default: never",
    )
    trust = parser.add_mutually_exclusive_group().add_argument
    trust("--source-ca", metavar="FILE", help="the authority that signed an https or rtsps camera")
    trust("--source-insecure", action="store_true", help="accept any certificate from the camera")
    add("--quiet", action="store_true", help="show no progress bar and no summary")
    add_server_options(parser, default=None)


@one_line_errors()
def run(arguments: argparse.Namespace) -> None:
    boxes = parse_boxes(arguments.box, arguments.start_frame)
    if arguments.output == Path("-"):
        arguments.output = None
    _report_camera_trouble()
    _stop_gently_on_signals()
    tally = Tally()
    try:
        with ExitStack() as stack:
            _track(arguments, boxes, tally, stack)
    except KeyboardInterrupt:
        if tally.last_states and not arguments.quiet:
            print(f"Stopped after {tally.summary()}", file=sys.stderr)
        raise
    if tally.frames and tally.outcomes[Outcome.AWAITING_KEYFRAME] == tally.frames:
        raise CommandError(
            f"none of the {tally.frames} frames gave a picture: there is no keyframe"
        )
    if missed := next((box for box in boxes if box.target not in tally.last_states), None):
        raise _too_late(missed, tally.frames)
    if not arguments.quiet:
        print(tally.summary(), file=sys.stderr)


def _track(
    arguments: argparse.Namespace, boxes: list[FirstBox], tally: Tally, stack: ExitStack
) -> None:
    source = stack.enter_context(
        open_source(
            arguments.source,
            rate=arguments.fps,
            reconnect_timeout=arguments.reconnect_timeout,
            ca_file=arguments.source_ca,
            verify=not arguments.source_insecure,
        )
    )
    inputs = [*source.files, arguments.source_ca, *credential_files(arguments)]
    check_destinations(arguments.output, arguments.render, inputs=inputs)
    check_not_media(arguments.output)
    row_format = arguments.format or format_of(arguments.output)
    total = min(filter(None, (source.frame_count, arguments.frames)), default=None)
    if late := next((box for box in boxes if total and box.frame >= total), None):
        raise _too_late(late, total)

    frames: Iterable[Frame] = source
    rows = renderer = None
    if arguments.output or arguments.format or not arguments.render:
        rows = RowWriter(arguments.output, row_format, [box.target for box in boxes])
        stack.callback(rows.close)
    if arguments.render:
        from keepsight_cli.render import Renderer

        renderer = Renderer(arguments.render, source)
        stack.callback(renderer.close)
        frames = renderer.watch(frames, first_id=0)
    rows_on_screen = rows is not None and not arguments.output and sys.stdout.isatty()
    advance = stack.enter_context(progress_bar(total, not (arguments.quiet or rows_on_screen)))
    client = stack.enter_context(connect(arguments, tracking=True))
    session = stack.enter_context(_open_session(client, arguments, source))

    replies = stack.enter_context(closing(session.stream(start_targets(session, frames, boxes))))
    wanted = itertools.islice(replies, arguments.frames)
    for index, reply in enumerate(_checked(wanted, source, boxes)):
        if rows:
            rows.write(index, reply)
        if renderer:
            renderer.write(reply)
        tally.count(reply)
        advance()
        ended = sum(state is State.ENDED for state in tally.last_states.values())
        if ended == len(boxes) and source.live:
            break


def _open_session(client: Client, arguments: argparse.Namespace, source: Source) -> Session:
    return client.session(
        arguments.tracker,
        parameters=dict(arguments.param),
        codec=source.codec,
        rotation=source.rotation,
        keep_latest=source.live if arguments.keep_latest is None else arguments.keep_latest,
        lost_timeout=arguments.lost_timeout,
        end_on_exit=arguments.end_on_exit,
        labels=dict(arguments.label),
    )


def _checked(replies: Iterable[Reply], source: Source, boxes: list[FirstBox]) -> Iterator[Reply]:
    """Stop if a target cannot start. Go on past other bad frames, and fail a file at its end."""
    starts = {box.frame for box in boxes}
    first_fault, fault_count = "", 0
    for index, reply in enumerate(replies):
        if reply.failed_commands:
            refusal = reply.failed_commands[0]
            raise CommandError(f"target '{refusal.target_id}': {refusal}")
        if reply.error:
            fault = f"{source.describe(index)} cannot be read: {reply.error}"
            if source.live:
                report(fault)
            elif index in starts:
                raise CommandError(fault)
            else:
                first_fault, fault_count = first_fault or fault, fault_count + 1
        yield reply
    if fault_count:
        others = f"{fault_count} frames were bad" if fault_count > 1 else "only this frame was bad"
        raise CommandError(f"{first_fault} ({others}; the results of the rest are written)")


def _too_late(box: FirstBox, frame_count: int | None) -> CommandError:
    return CommandError(
        f"target '{box.target}' starts on frame {box.frame}, "
        f"but there are only {frame_count} frames, counted from 0"
    )


def _stop_gently_on_signals() -> None:
    """Being told to stop, or losing the terminal, is like Ctrl-C: the outputs are finished."""
    for number in signal.Signals:
        # Under `nohup` the hang-up is ignored already, and must stay so.
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


class _Reporter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        report(record.getMessage())


def _report_camera_trouble() -> None:
    # The SDK's other warnings are about refused boxes, which end this command with an error.
    logging.getLogger("keepsight_client").handlers = [logging.NullHandler()]
    sources = logging.getLogger("keepsight_client.sources")
    sources.handlers = [_Reporter()]
    sources.setLevel(logging.INFO)
