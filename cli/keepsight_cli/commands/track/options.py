"""The options of `keepsight track`."""

import argparse
from pathlib import Path

from keepsight_cli.arguments import values
from keepsight_cli.arguments.server import add_server_options
from keepsight_cli.arguments.viewing import add_view_options
from keepsight_cli.output.rows import FORMATS


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", metavar="SOURCE", help="a video file, a folder of images, or a camera's URL")
    add(
        "--box",
        action="append",
        default=[],
        metavar="[NAME=]X,Y,W,H[@FRAME]",
        help="a target's first box, in pixels; repeat for more targets",
    )
    add_view_options(parser, "show the source in a browser, where you draw the boxes")
    add(
        "--start-frame",
        type=values.whole_number,
        default=0,
        metavar="N",
        help="the frame of each box that names none, counting from 0",
    )
    add(
        "--detections",
        type=Path,
        metavar="FILE",
        help="a detector's boxes in MOTChallenge form, which start and correct targets",
    )
    add(
        "--detect-every",
        type=values.count,
        metavar="N",
        help="use only the detections of the file's frames 1, 1+N, 1+2N and so on",
    )
    add(
        "--score-range",
        type=values.number_range,
        metavar="LOW,HIGH",
        help="the scale of the file's scores; default: 0,1",
    )
    add("--frames", type=values.whole_number, metavar="N", help="stop after this many frames")
    add("--tracker", metavar="NAME", help="one of 'keepsight trackers'; default: the server's")
    for name, reader, text in (
        ("--param", values.parameter, "a parameter of the tracker"),
        ("--matching", values.parameter, "a setting for detections, such as new_targets=false"),
        ("--label", values.name_and_value, "a note that 'keepsight sessions' shows"),
    ):
        add(name, type=reader, action="append", default=[], metavar="NAME=VALUE", help=text)
    add(
        "--lost-timeout",
        type=values.positive_number,
        metavar="SECONDS",
        help="how long a target may go unseen before it ends; default: 60",
    )
    add("--end-on-exit", action="store_true", help="end a target that leaves the picture")
    add("--output", type=Path, metavar="FILE", help="write rows here, not to standard output")
    add("--format", choices=FORMATS, help="default: by the file's name (.csv, .jsonl, .txt)")
    add("--render", type=Path, metavar="FILE.mp4", help="write a video with the boxes drawn")
    add(
        "--fps",
        type=values.positive_number,
        metavar="RATE",
        help="the frame rate of a folder (default: 30), an AVI file or a bare stream",
    )
    add(
        "--keep-latest",
        action=argparse.BooleanOptionalAction,
        help="skip frames when tracking falls behind; default: for cameras only",
    )
    add(
        "--reconnect-timeout",
        type=values.positive_number,
        metavar="SECONDS",
        help="give up on a camera that has dropped after this long; default: never",
    )
    trust = parser.add_mutually_exclusive_group().add_argument
    trust("--source-ca", metavar="FILE", help="the authority that signed an https or rtsps camera")
    trust("--source-insecure", action="store_true", help="accept any certificate from the camera")
    add("--quiet", action="store_true", help="show no progress bar and no summary")
    add_server_options(parser, default=None)
