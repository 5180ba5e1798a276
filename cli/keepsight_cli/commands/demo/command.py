"""Runs the demo's scene through a session, and prints what happened to the car."""

import argparse
import itertools
import statistics
from contextlib import closing
from pathlib import Path

from keepsight_cli.arguments.server import add_server_options, connect, one_line_errors
from keepsight_cli.commands.demo.scene import DemoScene
from keepsight_cli.errors import printable
from keepsight_cli.output.destinations import check_destinations
from keepsight_cli.output.progress import progress_bar
from keepsight_cli.output.render import Renderer
from keepsight_client import Reply
from keepsight_trackers import Box

_TARGET = "car"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output", type=Path, default=Path("demo.mp4"), metavar="FILE", help="default: demo.mp4"
    )
    parser.add_argument("--tracker", metavar="NAME", help="one of 'keepsight trackers'")
    add_server_options(parser, default=None)


@one_line_errors()
def run(arguments: argparse.Namespace) -> None:
    check_destinations(arguments.output)
    scene = DemoScene()
    replies = []
    with (
        closing(Renderer(arguments.output, scene)) as renderer,
        progress_bar(scene.frame_count) as advance,
        connect(arguments, tracking=True) as client,
        client.session(arguments.tracker) as session,
    ):
        session.add(_TARGET, scene.boxes[0])
        # One frame at a time, so that the server's times hold no waiting.
        for reply in session.stream(renderer.buffer(scene, session.next_frame_id), window=1):
            renderer.write(reply)
            replies.append(reply)
            advance()
    print(f"{session.tracker} followed a car behind a billboard, over gRPC:")
    _print_summary(replies, scene.boxes)
    print(f"Wrote {printable(str(arguments.output))}")


def _print_summary(replies: list[Reply], true_boxes: list[Box]) -> None:
    cars = [reply.targets[_TARGET] for reply in replies]
    for state, run in itertools.groupby(enumerate(cars), key=lambda pair: pair[1].state):
        indices = [index for index, _ in run]
        confidence = statistics.fmean(cars[index].confidence for index in indices)
        span = f"{indices[0]}-{indices[-1]}"
        print(f"  frames {span:<8} {state:<19} confidence {confidence:.2f}")
    overlap = true_boxes[-1].iou(Box(*cars[-1].box))
    milliseconds = 1000 * statistics.median(sum(reply.timing) for reply in replies)
    print(f"The last box overlaps the car by {overlap:.0%}.", end=" ")
    print(f"The server took {milliseconds:.1f} ms a frame (median).")
