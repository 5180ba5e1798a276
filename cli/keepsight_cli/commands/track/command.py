"""Streams the source to a session, and hands each reply to the outputs."""

import argparse
import itertools
import logging
import sys
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path

from keepsight_cli.arguments.boxes import InitialBox, parse_boxes
from keepsight_cli.arguments.detections import detector_rhythm, read_detections
from keepsight_cli.arguments.server import (
    connect,
    credential_files,
    one_line_errors,
)
from keepsight_cli.arguments.viewing import check_view_options
from keepsight_cli.commands.track.failures import (
    check_every_target_started,
    check_start_frames,
    checked_replies,
)
from keepsight_cli.commands.track.scheduling import add_targets_on_time, attach_detections
from keepsight_cli.errors import CommandError, UsageError, report
from keepsight_cli.output.destinations import check_destinations, check_not_media
from keepsight_cli.output.progress import progress_bar
from keepsight_cli.output.rows import RowWriter, format_of
from keepsight_cli.output.summary import RunSummary
from keepsight_cli.signals import treat_stop_signals_as_interrupts
from keepsight_client import Client, Frame, Session, State
from keepsight_client.sources import Source, open_source


@one_line_errors()
def run(arguments: argparse.Namespace) -> None:
    _check_targets_are_given(arguments)
    check_view_options(arguments)
    boxes = parse_boxes(arguments.box, arguments.start_frame)
    if arguments.output == Path("-"):
        arguments.output = None
    _report_source_warnings()
    treat_stop_signals_as_interrupts()
    summary = RunSummary(is_timed=not arguments.view)
    try:
        with ExitStack() as stack:
            _track(arguments, boxes, summary, stack)
    except KeyboardInterrupt:
        if summary.has_targets and not arguments.quiet:
            print(f"Stopped after {summary.text()}", file=sys.stderr)
        raise
    check_every_target_started(boxes, summary)
    if arguments.view and not (summary.has_targets or arguments.detections):
        report("no box was drawn, so nothing was written")
    if not arguments.quiet:
        print(summary.text(), file=sys.stderr)


def _check_targets_are_given(arguments: argparse.Namespace) -> None:
    if arguments.detections:
        return
    if not (arguments.box or arguments.view):
        raise UsageError(
            "give a target with --box, or a detector's boxes with --detections, "
            "or draw one with --view"
        )
    if arguments.detect_every or arguments.score_range or arguments.matching:
        raise UsageError("--detect-every, --score-range and --matching need --detections")


def _track(
    arguments: argparse.Namespace, boxes: list[InitialBox], summary: RunSummary, stack: ExitStack
) -> None:
    source = stack.enter_context(_open_source(arguments))
    inputs = [
        *source.files,
        arguments.detections,
        arguments.source_ca,
        *credential_files(arguments),
    ]
    check_destinations(arguments.output, arguments.render, inputs=inputs)
    check_not_media(arguments.output)
    row_format = arguments.format or format_of(arguments.output)
    total = min(filter(None, (source.frame_count, arguments.frames)), default=None)
    check_start_frames(boxes, total)

    frames: Iterable[Frame] = (
        _with_detections(arguments, source) if arguments.detections else source
    )
    rows = renderer = None
    # On a terminal, rows would scroll the viewer's address away.
    shown_elsewhere = arguments.render or (arguments.view and sys.stdout.isatty())
    if arguments.output or arguments.format or not shown_elsewhere:
        rows = RowWriter(
            arguments.output,
            row_format,
            [box.target for box in boxes],
            with_origin=bool(arguments.detections),
        )
        stack.callback(rows.close)
    if arguments.render:
        from keepsight_cli.output.render import Renderer  # slow to load

        renderer = Renderer(arguments.render, source)
        stack.callback(renderer.close)
        frames = renderer.buffer(frames, first_id=0)
    rows_on_screen = rows is not None and not arguments.output and sys.stdout.isatty()
    advance = stack.enter_context(progress_bar(total, not (arguments.quiet or rows_on_screen)))
    client = stack.enter_context(connect(arguments, tracking=True))
    session = stack.enter_context(_open_session(client, arguments, source))

    frames = add_targets_on_time(session, frames, boxes)
    if arguments.view:
        from keepsight_cli.commands.track.viewing import viewed_replies  # slow to load

        viewed = viewed_replies(arguments, client.address, session, source, frames, total)
        replies = stack.enter_context(viewed)
    else:
        replies = stack.enter_context(closing(session.stream(frames)))
    ends_with_targets = source.live and not (arguments.detections or arguments.view)
    wanted = itertools.islice(replies, arguments.frames)
    for index, reply in enumerate(checked_replies(wanted, source, boxes)):
        if rows:
            rows.write(index, reply)
        if renderer:
            renderer.write(reply)
        summary.count(reply)
        advance()
        if ends_with_targets and all(
            summary.last_states.get(box.target) is State.ENDED for box in boxes
        ):
            break
    if arguments.detections:
        # A whole run that found nobody has that for its result, in place of an older run's.
        if rows:
            rows.keep()
        if renderer:
            renderer.keep()


def _with_detections(arguments: argparse.Namespace, source: Source) -> Iterable[Frame]:
    detections = read_detections(arguments.detections, arguments.score_range)
    if not detections:
        report(f"{arguments.detections} holds no detections")
    elif source.frame_count and max(detections) >= source.frame_count:
        report(
            f"the detections go on to frame {max(detections) + 1}, but {source.name} has "
            f"{source.frame_count}; check that they belong together"
        )
    interval, first = detector_rhythm(detections)
    every = arguments.detect_every or 1
    if detections and all(frame % every for frame in detections):
        raise CommandError(
            f"--detect-every {every} uses frames 1, {1 + every}, {1 + 2 * every} and so on, and "
            f"{arguments.detections} has none of them; leave it out to use all that the file has"
        )
    return attach_detections(
        source, detections, lambda frame: frame % interval == first and frame % every == 0
    )


def _open_source(arguments: argparse.Namespace) -> Source:
    return open_source(
        arguments.source,
        rate=arguments.fps,
        reconnect_timeout=arguments.reconnect_timeout,
        ca_file=arguments.source_ca,
        verify=not arguments.source_insecure,
    )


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
        matching=dict(arguments.matching),
    )


class _OneLineHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        report(record.getMessage())


def _report_source_warnings() -> None:
    # The SDK's other warnings are about refused boxes, which end this command with an error.
    logging.getLogger("keepsight_client").handlers = [logging.NullHandler()]
    sources = logging.getLogger("keepsight_client.sources")
    sources.handlers = [_OneLineHandler()]
    sources.setLevel(logging.INFO)
