"""Runs the demo's scene through a session, and prints what happened to the car."""

import argparse
import itertools
import statistics
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from keepsight_cli.arguments.server import add_server_options, connect, one_line_errors
from keepsight_cli.arguments.viewing import add_view_options, check_view_options
from keepsight_cli.commands.demo.scene import DemoScene
from keepsight_cli.errors import printable
from keepsight_cli.output.destinations import check_destinations
from keepsight_cli.output.progress import progress_bar
from keepsight_cli.output.render import Renderer
from keepsight_cli.signals import treat_stop_signals_as_interrupts
from keepsight_cli.viewer.own_session import OwnSession
from keepsight_cli.viewer.playback import Playback
from keepsight_client import Client, Reply, UnknownTargetError
from keepsight_trackers import Box

_TARGET = "car"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output", type=Path, default=Path("demo.mp4"), metavar="FILE", help="default: demo.mp4"
    )
    parser.add_argument("--tracker", metavar="NAME", help="one of 'keepsight trackers'")
    add_view_options(parser, "then play the scene in a browser, over and over")
    add_server_options(parser, default=None)


@one_line_errors()
def run(arguments: argparse.Namespace) -> None:
    check_view_options(arguments)
    check_destinations(arguments.output)
    scene = DemoScene()
    replies = []
    with ExitStack() as stack:
        with (
            closing(Renderer(arguments.output, scene)) as renderer,
            progress_bar(scene.frame_count) as advance,
        ):
            client = stack.enter_context(connect(arguments, tracking=True))
            with client.session(arguments.tracker) as session:
                session.add(_TARGET, scene.boxes[0])
                # One frame at a time, so that the server's times hold no waiting.
                for reply in session.stream(renderer.buffer(scene, first_id=0), window=1):
                    renderer.write(reply)
                    replies.append(reply)
                    advance()
        print(f"{session.tracker} followed a car behind a billboard, over gRPC:")
        _print_summary(replies, scene.boxes)
        print(f"Wrote {printable(str(arguments.output))}")
        if arguments.view:
            _play_in_viewer(arguments, client, scene)


def _play_in_viewer(arguments: argparse.Namespace, client: Client, scene: DemoScene) -> None:
    from keepsight_cli.viewer.launch import session_viewer  # slow to load

    treat_stop_signals_as_interrupts()
    playback = Playback(duration=None, paused=False)
    with (
        client.session(arguments.tracker, labels={"source": scene.name}) as session,
        session_viewer(
            arguments, client.address, OwnSession(session.id, scene.name, playback)
        ) as url,
        playback.stream(session, scene.endless()) as replies,
    ):
        session.add(_TARGET, scene.boxes[0])
        print(f"Open {url}\nTry a box on the blue car. Ctrl-C stops.", flush=True)
        for reply in replies:
            # Each lap starts from the same box, unless a visitor has removed the target.
            if reply.frame_id and reply.frame_id % len(scene.lap) == 0:
                with suppress(UnknownTargetError):
                    session.correct(_TARGET, scene.boxes[0], at=reply.frame_id)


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
