"""Success AUC through the service, against the library's on the same JPEG frames."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import cv2
import numpy as np

from benchmarks.scenes import Picture, jpeg
from benchmarks.service.bench import Bench
from benchmarks.service.servers import keepsight_service
from benchmarks.split import held_out_clips
from benchmarks.tables import print_table
from keepsight_client import Client, Frame
from keepsight_trackers import Box, Result, create
from keepsight_trackers.evaluation import Clip, Report, run_clip
from keepsight_trackers.evaluation.runner import TrackerFactory, TracksByTracker

_FRAMES = 80
_NO_TIMEOUT = 3600.0  # the service gives no box for a target that has ended


class _Compressor:
    """Compresses and decodes each picture once, however many trackers ask for it."""

    def __init__(self) -> None:
        self._picture: Picture | None = None
        self.data = b""
        self.decoded: Any = None

    def of(self, picture: Picture) -> _Compressor:
        if picture is not self._picture:
            self._picture, self.data = picture, jpeg(picture)
            self.decoded = cv2.imdecode(np.frombuffer(self.data, np.uint8), cv2.IMREAD_COLOR)
        return self


class _InLibrary:
    def __init__(self, compressor: _Compressor) -> None:
        self._compressor = compressor
        self._tracker = create(lost_timeout=_NO_TIMEOUT)

    def init(self, picture: Picture, box: Box, time: float) -> Result:
        return self._tracker.init(self._compressor.of(picture).decoded, box, time=time)

    def update(self, picture: Picture, time: float) -> Result:
        return self._tracker.update(self._compressor.of(picture).decoded, time=time)


class _InService:
    def __init__(self, compressor: _Compressor, open_session: Callable[[], Any]) -> None:
        self._compressor = compressor
        self._session = open_session()

    def init(self, picture: Picture, box: Box, time: float) -> Any:
        self._session.add("target", box)
        return self.update(picture, time)

    def update(self, picture: Picture, time: float) -> Any:
        return self._session.track(Frame(self._compressor.of(picture).data, time)).targets["target"]


def through_the_service(bench: Bench) -> None:
    report = Report()
    with keepsight_service() as service, Client(service.address) as client:
        for whole_clip in held_out_clips(bench.clips):
            clip = whole_clip.first(bench.scaled(_FRAMES))
            for name, tracks in _run_both_ways(clip, client).items():
                report.add(name, clip, tracks)
    scores = {
        name: {way: score.success_auc for way, score in ways.items()}
        for name, ways in report.scores().items()
    }
    print_table(
        f"Success AUC on the first {bench.scaled(_FRAMES)} frames of each held-out target",
        [
            {"set": name} | {way: f"{auc:.3f}" for way, auc in ways.items()}
            for name, ways in scores.items()
        ],
    )
    gaps = {name: ways["service"] - ways["library"] for name, ways in scores.items()}
    bench.goal(
        "success AUC through the service",
        "within 0.01 of the library's, in each set",
        ", ".join(f"{name} {gap:+.3f}" for name, gap in gaps.items()),
        max(map(abs, gaps.values())) <= 0.01,
    )


def _run_both_ways(clip: Clip, client: Client) -> TracksByTracker:
    compressor = _Compressor()
    with ExitStack() as sessions:

        def open_session() -> Any:
            return sessions.enter_context(client.session(lost_timeout=_NO_TIMEOUT))

        ways: dict[str, TrackerFactory] = {
            "library": partial(_InLibrary, compressor),
            "service": partial(_InService, compressor, open_session),
        }
        return run_clip(clip, ways)
