"""A clip's pictures, from a video file or a folder of images."""

import configparser
import itertools
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np
from av.sidedata.sidedata import Type as SideData
from natsort import natsorted, ns
from numpy.typing import NDArray

from .errors import EvaluationError

_IMAGE_FOLDERS = ("img", "img1", ".")
_IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".webp"}
_VIDEO_SUFFIXES = {".mp4", ".mpg", ".mpeg", ".avi", ".mkv", ".mov", ".webm"}
_DEFAULT_FPS = 30.0


@dataclass(frozen=True)
class Footage:
    """Either `video` or `images` is set."""

    width: int
    height: int
    fps: float
    video: Path | None = None
    images: tuple[Path, ...] = ()

    @classmethod
    def find(cls, folder: Path) -> Footage:
        videos = _files(folder, _VIDEO_SUFFIXES)
        videos = [video for video in videos if video.stem == "video"] or videos
        for name in _IMAGE_FOLDERS:
            images = _numbered_images(folder / name)
            if images and not (name == "." and videos):
                height, width = _read_image(images[0]).shape[:2]
                return cls(width, height, _stated_fps(folder), images=tuple(images))
        if len(videos) != 1:
            raise EvaluationError(
                f"{folder} has labels, so it needs one video or numbered images in img/ or img1/; "
                f"it has {len(videos)} videos and no such images"
            )
        capture = _open_video(videos[0])
        width = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH))
        height = int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        return cls(width, height, capture.get(cv2.CAP_PROP_FPS) or _DEFAULT_FPS, video=videos[0])

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        """BGR pictures, in order."""
        if self.video is None:
            yield from map(_read_image, self.images)
            return
        capture = _open_video(self.video)
        axis = _axis_to_flip(self.video)
        reads = (capture.read() for _ in itertools.count())
        for _, picture in itertools.takewhile(lambda read: read[0], reads):
            yield np.ascontiguousarray(np.flip(picture, axis), np.uint8)


def _files(folder: Path, suffixes: set[str]) -> list[Path]:
    return [
        path
        for path in folder.glob("[!.]*")  # macOS leaves a hidden twin beside every file
        if path.suffix.lower() in suffixes and path.is_file()
    ]


def _numbered_images(folder: Path) -> list[Path]:
    """An image with no number, such as a thumbnail, would shift every label after it."""
    images = [path for path in _files(folder, _IMAGE_SUFFIXES) if path.stem[-1].isdigit()]
    return natsorted(images, key=lambda path: path.stem, alg=ns.IGNORECASE)


def _read_image(path: Path) -> NDArray[np.uint8]:
    data = np.fromfile(path, np.uint8)
    picture = cv2.imdecode(data, cv2.IMREAD_COLOR) if len(data) else None
    if picture is None:
        raise EvaluationError(f"{path} is not a readable image")
    return np.asarray(picture, np.uint8)


def _open_video(path: Path) -> cv2.VideoCapture:
    # Clips run side by side, one to a core.
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    if not capture.isOpened():
        raise EvaluationError(f"{path} is not a readable video")
    return capture


def _axis_to_flip(video: Path) -> tuple[int, ...]:
    """OpenCV applies a video's rotation tag, but takes a mirror in it for a further half turn."""
    try:
        with av.open(str(video.resolve())) as container:
            matrix = next(container.decode(video=0)).side_data[SideData.DISPLAYMATRIX]
            a, b, _, c, d = struct.unpack_from("5i", bytes(matrix))
    except av.FFmpegError, StopIteration, KeyError:
        return ()
    if a * d >= b * c:
        return ()
    return (0,) if abs(a) > abs(b) else (1,)


def _stated_fps(folder: Path) -> float:
    path = folder / "seqinfo.ini"
    if not path.exists():
        return _DEFAULT_FPS
    info = configparser.ConfigParser(interpolation=None)
    try:
        info.read(path, encoding="utf-8-sig")
        fps = info.getfloat("Sequence", "frameRate")
    except (configparser.Error, ValueError) as error:
        raise EvaluationError(f"{path}: cannot read frameRate: {error}") from error
    if not 0 < fps < np.inf:
        raise EvaluationError(f"{path}: frameRate must be above 0, not {fps:g}")
    return fps
