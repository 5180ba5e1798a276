"""A stretch of real footage as cameras would send it, played forth and back without end."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client import Frame
from keepsight_trackers import Box
from keepsight_trackers.evaluation import Clip

FPS = 25
HEIGHTS = {"360p": 360, "720p": 720, "1080p": 1080, "4K": 2160}

_PICTURES = 51
_CYCLE = [*range(_PICTURES), *range(_PICTURES - 2, 0, -1)]
_JPEG_QUALITY = 80
_KEYFRAME_INTERVAL = 50
_BITS_PER_SECOND_AT_1080P = 4_000_000

Picture = NDArray[np.uint8]


@dataclass(frozen=True, eq=False)
class Scene:
    """`people` are the labelled boxes on the first picture, from the smallest to the largest."""

    pictures: list[Picture]
    people: list[Box]

    @classmethod
    def busiest_in(cls, clip: Clip) -> Scene:
        """The stretch in which the most targets stay in clear view."""

        def in_view(start: int) -> list[Box]:
            return [
                Box(*truth.boxes[start - truth.start].tolist())
                for truth in clip.targets
                if truth.start <= start <= truth.stop - _PICTURES
                and truth.visibility[start - truth.start] >= 0.8
                and truth.visibility[start - truth.start :][:_PICTURES].min() >= 0.5
            ]

        last = max(truth.stop for truth in clip.targets)
        start = max(range(last), key=lambda frame: len(in_view(frame)))
        pictures = list(itertools.islice(clip.footage.frames(), start, start + _PICTURES))
        return cls(pictures, sorted(in_view(start), key=lambda box: box.width * box.height))

    def boxes(self, count: int, height: int, first: int = 0) -> list[Box]:
        """People from the `first` on, then scenery when there are too few."""
        first %= len(self.people)
        scale = height / len(self.pictures[0])
        people = (self.people[first:] + self.people[:first])[:count]
        scaled = [Box(*(value * scale for value in box)) for box in people]
        return scaled + self.scenery(count - len(people), height)

    def scenery(self, count: int, height: int) -> list[Box]:
        """Up to 48 boxes of a pedestrian's shape, on a grid."""
        cell = height / 27
        corners = [(column * 4 + 1, row * 6 + 2) for row in (0, 3, 1, 2) for column in range(12)]
        return [Box(x * cell, y * cell, 2 * cell, 5 * cell) for x, y in corners[:count]]

    def resized(self, height: int) -> Iterator[Picture]:
        scale = height / len(self.pictures[0])
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        for picture in self.pictures:
            yield np.asarray(cv2.resize(picture, None, fx=scale, fy=scale, interpolation=method))


def jpeg(picture: Picture) -> bytes:
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()


@cache
def frames_of(scene: Scene, height: int, encoding: str) -> list[pb.Frame]:
    """One cycle of frames without ids or times, as "JPEG", "H.264" or "raw"."""
    if encoding == "H.264":
        return _h264_frames(scene, height)
    frames = [
        pb.Frame(image=jpeg(picture)) if encoding == "JPEG" else _raw_frame(picture)
        for picture in scene.resized(height)
    ]
    return [frames[index] for index in _CYCLE]


def sdk_frame(cycle: Sequence[pb.Frame], index: int) -> Frame:
    """The frame that a camera playing JPEG or H.264 over and over gives the SDK at `index`."""
    sent = cycle[index % len(cycle)]
    keyframe = sent.packet.keyframe if sent.HasField("packet") else None
    return Frame(sent.image or sent.packet.data, index / FPS, keyframe=keyframe)


def _raw_frame(picture: Picture) -> pb.Frame:
    height, width = picture.shape[:2]
    data = picture.tobytes()
    return pb.Frame(
        raw=pb.RawImage(format=pb.PIXEL_FORMAT_BGR, width=width, height=height, data=data)
    )


def _h264_frames(scene: Scene, height: int) -> list[pb.Frame]:
    pictures = [
        av.VideoFrame.from_ndarray(picture, format="bgr24").reformat(format="yuv420p")
        for picture in scene.resized(height)
    ]
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = pictures[0].width, height, "yuv420p"
    encoder.time_base, encoder.framerate = Fraction(1, FPS), Fraction(FPS)
    encoder.bit_rate = round(_BITS_PER_SECOND_AT_1080P * (height / 1080) ** 1.5)
    encoder.thread_type = av.codec.context.ThreadType.FRAME
    settings = f"bframes=0:scenecut=0:keyint={_KEYFRAME_INTERVAL}"
    encoder.options = {"preset": "superfast", "x264-params": settings}
    packets = []
    for number, index in enumerate(_CYCLE):
        pictures[index].pts = number
        packets += encoder.encode(pictures[index])
    return [
        pb.Frame(packet=pb.VideoPacket(data=bytes(packet), keyframe=packet.is_keyframe))
        for packet in packets + encoder.encode(None)
    ]
