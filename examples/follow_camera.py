"""Follow one target on an RTSP camera, and print a line whenever its state changes.

    CAMERA_URL=rtsp://user:password@camera/stream python examples/follow_camera.py 412 220 80 190

The box is on the camera's picture as it is now. The camera's packets go to the server as they
are, so this process decodes nothing. It outlasts a camera that drops and a server that restarts.
"""

import argparse
import os
import sys
import time

from keepsight_client import Client, KeepsightError, State
from keepsight_client.sources import open_source


def follow(url: str, box: list[float], server: str) -> None:
    with (
        open_source(url) as camera,
        Client(server) as client,
        client.session(
            codec=camera.codec, keep_latest=True, labels={"camera": camera.name}
        ) as session,
    ):
        session.add("visitor", box)
        state = None
        for reply in session.stream(camera):
            # A frame that was skipped, or came before a keyframe, has no targets.
            visitor = reply.targets.get("visitor")
            if reply.failed_commands:
                raise reply.failed_commands[0]
            if visitor is None or visitor.state == state:
                continue
            state = visitor.state
            clock = time.strftime("%X", time.localtime(reply.time))
            print(f"{clock} {state} at {visitor.box.x:.0f},{visitor.box.y:.0f}", flush=True)
            if state == State.ENDED:
                return


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Follow one target on the camera at $CAMERA_URL.")
    parser.add_argument("box", nargs=4, type=float, help="x y width height")
    parser.add_argument("--server", default="localhost:50051")
    arguments = parser.parse_args()
    try:
        follow(
            os.getenv("CAMERA_URL") or sys.exit("set CAMERA_URL"), arguments.box, arguments.server
        )
    except KeepsightError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass
