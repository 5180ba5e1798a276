"""Cameras behind HAProxy, while the two replicas are restarted and killed in turn."""

import itertools
import statistics
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.faults.console import Console
from benchmarks.faults.scene import image, true_box
from keepsight_client import Client, Reply, Session
from keepsight_trackers import Box
from tests.support.servers import ProxyProcess, RedisProcess, ServerProcess, wait_until

FPS = 5
_PROXY_CHECK_SECONDS = 0.6
_VISITOR_BOX = (260, 10, 40, 40)
_VISIT_EVERY, _VISIT_FOR = 16, 3  # frames

_Row = dict[str, str]


@dataclass
class _Tally:
    pauses: list[float] = field(default_factory=list)
    resumes: Counter[str] = field(default_factory=Counter)


class _Camera:
    """Follows the figure, and keeps adding and removing a second target."""

    def __init__(self, session: Session, phase: int, stop: threading.Event) -> None:
        self.session = session
        self.sent = 0
        self.added = 0
        self.answered: list[int] = []
        self.reply_times: list[float] = []
        self.wrong_targets = 0
        self.on_target = 0
        self._phase = phase
        self._stop = stop

    def run(self) -> None:
        self._add("figure", true_box(0))
        for reply in self.session.stream(self._frames(), window=16):
            self.reply_times.append(time.monotonic())
            self.answered.append(reply.frame_id)
            self._check(reply)

    def longest_pause(self, since: float) -> float:
        times = list(self.reply_times)
        return max(later - earlier for earlier, later in itertools.pairwise(times) if later > since)

    def is_back(self, since: float) -> bool:
        return len(self.reply_times) > 3 and self.reply_times[-3] > since

    def _add(self, target_id: str, box: Iterable[float]) -> None:
        self.session.add(target_id, box)
        self.added += 1

    def _frames(self) -> Iterator[bytes]:
        began = time.monotonic() + self._phase % FPS / FPS**2
        while not self._stop.wait(began + self.sent / FPS - time.monotonic()):
            visiting, before = self._visiting(self.sent), self._visiting(self.sent - 1)
            if visiting and not before:
                self._add("visitor", _VISITOR_BOX)
            elif before and not visiting:
                self.session.remove("visitor")
            self.sent += 1
            yield image(self.sent - 1)

    def _visiting(self, frame_id: int) -> bool:
        return frame_id >= 0 and (frame_id + self._phase) % _VISIT_EVERY < _VISIT_FOR

    def _check(self, reply: Reply) -> None:
        figure = reply.targets.get("figure")
        visitor_wrong = ("visitor" in reply.targets) != self._visiting(reply.frame_id)
        self.wrong_targets += figure is None or visitor_wrong
        self.on_target += (
            figure is not None and Box(*figure.box).iou(true_box(reply.frame_id)) > 0.5
        )


def measure(
    folder: Path, redis: str, haproxy: str, streams: int, faults: int
) -> list[tuple[_Row, _Row]]:
    """For each kind of fault: what the cameras saw, and what the other callers did."""
    with ExitStack() as stack:
        store = stack.enter_context(RedisProcess(redis, folder))
        servers = [stack.enter_context(ServerProcess(folder, store=store.url)) for _ in range(2)]
        proxy = stack.enter_context(ProxyProcess(haproxy, folder, servers))
        with Client(proxy.address) as client:
            return [_run(client, servers, streams, faults, kill) for kill in (False, True)]


def _run(
    client: Client, servers: list[ServerProcess], streams: int, faults: int, kill: bool
) -> tuple[_Row, _Row]:
    stop, tally = threading.Event(), _Tally()
    cameras = [_Camera(client.session(), phase, stop) for phase in range(streams)]
    console = Console(client, [camera.session.id for camera in cameras])
    with ThreadPoolExecutor(streams) as threads:
        running = [threads.submit(camera.run) for camera in cameras]
        try:
            began = time.monotonic()
            wait_until(lambda: all(camera.is_back(began + 1) for camera in cameras))
            for victim in itertools.islice(itertools.cycle(servers), faults):
                _strike(victim, kill, cameras, tally)
        finally:
            console.stop_commands()
            stop.set()
            for each in running:
                each.result()
    for camera in cameras:
        camera.session.close()
    sent = sum(camera.sent for camera in cameras)
    distinct = sum(len(set(camera.answered)) for camera in cameras)
    fault = {"fault": f"{faults} × {'`kill -9`' if kill else 'rolling restart'}"}  # noqa: RUF001
    of_cameras = {
        "frames": f"{sent:,}",
        "unanswered": str(sent - distinct),
        "answered twice": str(sum(len(camera.answered) for camera in cameras) - distinct),
        "replies with wrong targets": str(sum(camera.wrong_targets for camera in cameras)),
        "boxes on target": f"{sum(camera.on_target for camera in cameras) / sent:.1%}",
        "resumes": ", ".join(f"{n} {how.lower()}" for how, n in tally.resumes.most_common()),
        "median pause": f"{statistics.median(tally.pauses):.2f} s",
        "longest pause": f"{max(tally.pauses):.2f} s",
    }
    return fault | of_cameras, fault | console.cells(sum(each.added for each in cameras), sent)


def _strike(victim: ServerProcess, kill: bool, cameras: list[_Camera], tally: _Tally) -> None:
    pids = victim.pids()
    hit = [each for each in cameras if int(each.session.worker.rpartition(":")[2]) in pids]
    struck = time.monotonic()
    if kill:
        victim.kill()
    else:
        victim.stop()
    gone = time.monotonic()
    victim.start()
    time.sleep(_PROXY_CHECK_SECONDS)
    wait_until(lambda: all(camera.is_back(gone) for camera in hit))
    tally.pauses += [camera.longest_pause(struck) for camera in hit]
    tally.resumes.update(camera.session.resumed for camera in hit)
