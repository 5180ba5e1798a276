"""Track everything that a detector finds, while the detector runs on every fifth frame only.

    python examples/track_everyone.py street.mp4
    python examples/track_everyone.py street.mp4 --model facebook/detr-resnet-50 --render out.mp4

A detector is any function from a BGR picture to a list of `Detection`: give yours to `follow`.
The default one finds what differs from a still camera's background. `--model` takes an object
detector from Hugging Face, and needs `pip install torch transformers timm pillow`.
"""

import argparse
import contextlib
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from keepsight_client import Client, Detection, Frame, KeepsightError, Reply, Session, State

Detector = Callable[[np.ndarray], list[Detection]]

DETECT_EVERY = 5  # frames
MIN_MODEL_SCORE = 0.9  # DETR gives high scores even to guesses; most detectors suit 0.3
MIN_AREA = 400  # pixels
MIN_CHANGE = 40  # grey levels by which a pixel has to differ from the background
BACKGROUND_FRAMES = 200  # the background is the median of a sample of the first frames
BACKGROUND_STEP = 8
BOX_COLOUR = (110, 225, 70)


def follow(
    session: Session, frames: Iterable[Frame], detect: Detector
) -> Iterator[tuple[Frame, Reply]]:
    """The detector works on a thread while the next frames are tracked, so its boxes come late."""
    with ThreadPoolExecutor(1) as worker:
        for index, frame in enumerate(frames):
            reply = session.track(frame)
            if index % DETECT_EVERY == 0:
                found, found_on = worker.submit(detect, frame.data), reply.frame_id
            if index % DETECT_EVERY == DETECT_EVERY - 1:
                session.detect(found.result(), at=found_on)
            yield frame, reply


def model_detector(name: str) -> Detector:
    from PIL import Image
    from transformers import pipeline

    model = pipeline("object-detection", model=name)

    def detect(picture: np.ndarray) -> list[Detection]:
        image = Image.fromarray(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB))
        detections = []
        for found in model(image, threshold=MIN_MODEL_SCORE):
            left, top, right, bottom = (found["box"][k] for k in ("xmin", "ymin", "xmax", "ymax"))
            box = left, top, right - left, bottom - top
            detections.append(Detection(box, found["score"], found["label"]))
        return detections

    return detect


def motion_detector(path: str) -> Detector:
    samples = itertools.islice(read_frames(path), 0, BACKGROUND_FRAMES, BACKGROUND_STEP)
    background = np.median([frame.data for frame in samples], axis=0).astype(np.uint8)

    def detect(picture: np.ndarray) -> list[Detection]:
        changed = (cv2.absdiff(picture, background).max(axis=2) > MIN_CHANGE).astype(np.uint8)
        blobs = cv2.connectedComponentsWithStats(changed)[2][1:]
        return [Detection(blob[:4], label="motion") for blob in blobs if blob[4] >= MIN_AREA]

    return detect


def read_frames(path: str) -> Iterator[Frame]:
    capture = cv2.VideoCapture(path)
    if not capture.isOpened():
        sys.exit(f"cannot read {path}")
    while (picture := capture.read()[1]) is not None:
        yield Frame(picture, time=capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)


def open_video(path: str, like: str) -> cv2.VideoWriter:
    capture = cv2.VideoCapture(like)
    height, width = capture.read()[1].shape[:2]
    codec = cv2.VideoWriter.fourcc(*"mp4v")
    return cv2.VideoWriter(path, codec, capture.get(cv2.CAP_PROP_FPS), (width, height))


def drawn(frame: Frame, reply: Reply) -> np.ndarray:
    picture = frame.data.copy()  # the detector may still be reading it
    for target in reply.targets.values():
        if not target.occluded:
            x, y, width, height = map(round, target.box)
            cv2.rectangle(picture, (x, y, width, height), BOX_COLOUR, 2)
            text = f"{target.label} {target.id}"
            cv2.putText(picture, text, (x, y - 4), cv2.FONT_HERSHEY_SIMPLEX, 0.5, BOX_COLOUR)
    return picture


def new_file(path: str) -> str:
    if Path(path).exists():
        raise argparse.ArgumentTypeError(f"{path} exists already")
    return path


def main(video: str, server: str, model: str | None, render: str | None) -> None:
    detect = model_detector(model) if model else motion_detector(video)
    known = {}
    with Client(server) as client, client.session() as session, contextlib.ExitStack() as stack:
        if render:
            output = open_video(render, like=video)
            stack.callback(output.release)
        for frame, reply in follow(session, read_frames(video), detect):
            for target in reply.targets.values():
                if target.id not in known:
                    print(f"frame {reply.frame_id}: {target.id} is a new {target.label}")
                known[target.id] = target
                if target.state is State.ENDED:
                    print(f"frame {reply.frame_id}: {known.pop(target.id).id} has gone")
            if render:
                output.write(drawn(frame, reply))
    for target in known.values():
        print(f"{target.id} ends {target.state} at {target.box.x:.0f},{target.box.y:.0f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Track everything that a detector finds.")
    parser.add_argument("video")
    parser.add_argument("--server", default="localhost:50051")
    parser.add_argument("--model", help="an object detector on Hugging Face")
    parser.add_argument("--render", metavar="FILE.mp4", type=new_file, help="draw the boxes")
    try:
        main(**vars(parser.parse_args()))
    except KeepsightError as error:
        sys.exit(str(error))
