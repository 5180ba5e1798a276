"""OpenCV's trackers with Keepsight's two verbs. Needs the contrib wheel: see `make peers`."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import cv2

PEERS = ("nanotrack", "csrt")
WEIGHTS_HELP = "the folder with nanotrack_backbone_sim.onnx and nanotrack_head_sim.onnx"


cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)  # NanoTrack warns as it loads


class PeerResult(NamedTuple):
    box: tuple[int, ...]
    occluded: bool = False
    confidence: float = math.nan


class Peer:
    """Default parameters. A frame on which OpenCV reports failure is flagged and keeps its box."""

    def __init__(self, name: str, weights: Path) -> None:
        contrib: Any = cv2  # the plain wheel's type stubs know no CSRT
        if name == "csrt":
            self._tracker = contrib.TrackerCSRT.create()
        else:
            parameters = contrib.TrackerNano_Params()
            parameters.backbone = str(weights / "nanotrack_backbone_sim.onnx")
            parameters.neckhead = str(weights / "nanotrack_head_sim.onnx")
            self._tracker = contrib.TrackerNano.create(parameters)
        self._box: tuple[int, ...] = ()

    def init(self, frame: Any, box: Iterable[float], time: float = 0) -> PeerResult:
        self._box = tuple(round(value) for value in box)
        self._tracker.init(frame, self._box)
        return PeerResult(self._box)

    def update(self, frame: Any, time: float = 0) -> PeerResult:
        try:
            found, box = self._tracker.update(frame)
        except cv2.error:  # CSRT raises once its box has left the picture
            found = False
        if found:
            self._box = box
        return PeerResult(self._box, occluded=not found)
