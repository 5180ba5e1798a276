"""Track on every frame, and let a slow detector add and correct targets every few frames.

    python examples/correct_from_detector.py street.mp4

A detector's boxes describe a frame that has passed by the time they arrive. Sending them with
`at=` that frame's id lets the server follow each box from there to the present.
The detector here finds what differs from a still camera's background. Put your own in `detect`.
"""

import argparse
import contextlib
import itertools
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from keepsight_client import (
    Box,
    Client,
    Frame,
    FrameNotAvailableError,
    KeepsightError,
    Reply,
    Session,
)

DETECT_EVERY = 5  # frames
MIN_AREA = 400  # pixels
MIN_CHANGE = 40  # grey levels by which a pixel has to differ from the background
BACKGROUND_FRAMES = 200  # the background is the median of a sample of the first frames
BACKGROUND_STEP = 8
REMOVE_AFTER_SECONDS = 2  # for a target that neither the tracker nor the detector sees


def read_frames(path: str) -> Iterator[Frame]:
    capture = cv2.VideoCapture(path)
    while (picture := capture.read()[1]) is not None:
        yield Frame(picture, time=capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)


def learn_background(path: str) -> np.ndarray:
    frames = itertools.islice(read_frames(path), 0, BACKGROUND_FRAMES, BACKGROUND_STEP)
    samples = [frame.data for frame in frames]
    if not samples:
        sys.exit(f"cannot read {path}")
    return np.median(samples, axis=0).astype(np.uint8)


def detect(picture: np.ndarray, background: np.ndarray) -> list[Box]:
    changed = (cv2.absdiff(picture, background).max(axis=2) > MIN_CHANGE).astype(np.uint8)
    blobs = cv2.connectedComponentsWithStats(changed)[2][1:]
    return [Box(*blob[:4]) for blob in blobs if blob[4] >= MIN_AREA]


def holds_centre(box: Box, other: Box) -> bool:
    x, y = other.x + other.width / 2 - box.x, other.y + other.height / 2 - box.y
    return 0 <= x <= box.width and 0 <= y <= box.height


def apply(session: Session, boxes: list[Box], then: Reply, now: Reply) -> None:
    """Match the boxes with the targets as they were on the frame that the detector saw."""
    unmatched = dict(then.targets)
    for number, box in enumerate(boxes):
        match = next((t.id for t in unmatched.values() if holds_centre(t.box, box)), None)
        if match is None:
            name = f"object-{then.frame_id}-{number}"
            session.add(name, box, at=then.frame_id)
            print(f"frame {now.frame_id}: added {name}")
        elif unmatched.pop(match).id in now.targets:
            session.correct(match, box, at=then.frame_id)
            print(f"frame {now.frame_id}: corrected {match}")
    for target in unmatched.values():
        gone = target.occluded and then.time - target.last_seen > REMOVE_AFTER_SECONDS
        if gone and target.id in now.targets:
            session.remove(target.id)
            print(f"frame {now.frame_id}: removed {target.id}")


def follow(path: str, server: str) -> None:
    background = learn_background(path)
    with Client(server) as client, client.session() as session, ThreadPoolExecutor(1) as detector:
        detection = detected_on = None
        for index, frame in enumerate(read_frames(path)):
            reply = session.track(frame)
            # The detector has the frames in between to do its work.
            if index % DETECT_EVERY == DETECT_EVERY - 1:
                # A server that restarts may lose that frame. The next detection makes up for it.
                with contextlib.suppress(FrameNotAvailableError):
                    apply(session, detection.result(), detected_on, reply)
            elif index % DETECT_EVERY == 0:
                detection, detected_on = detector.submit(detect, frame.data, background), reply
    for target in reply.targets.values():
        print(f"{target.id} ends {target.state} at {target.box.x:.0f},{target.box.y:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Track whatever moves in a still camera's video.")
    parser.add_argument("video")
    parser.add_argument("--server", default="localhost:50051")
    arguments = parser.parse_args()
    try:
        follow(arguments.video, arguments.server)
    except KeepsightError as error:
        sys.exit(str(error))
