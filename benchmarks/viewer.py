"""Measures the viewer in Chromium, against a real server on loopback. Prints Markdown tables.

.venv/bin/python -m benchmarks.viewer CLIPS
"""

import argparse
import itertools
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Page, ViewportSize

from benchmarks import parade
from benchmarks.scenes import FPS, Scene, frames_of, jpeg, sdk_frame
from benchmarks.service.servers import Service
from benchmarks.tables import print_table
from keepsight.v1 import tracking_pb2 as pb
from keepsight_client import Client
from keepsight_trackers import Box
from keepsight_trackers.evaluation import find_clips
from tests.support.browser import ViewerProcess, chromium, set_hidden
from tests.support.servers import ServerProcess

_HEIGHT = 720
_TARGET_COUNT = 3
_PARADE_COUNTS = 20, 200
_SESSION_COUNT = 500
_SESSION_ID = "camera"
_SETTLE_SECONDS = 2
_WINDOW = ViewportSize(width=1600, height=900)  # wide enough to be sent the whole 720p picture

# A task that is queued from an animation frame runs once that frame has been painted.
_AFTER_PAINT = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
_RECORD_PAINTS = """() => {
  const canvas = document.querySelector(".stage canvas");
  window.paints = new Map();
  new MutationObserver(() => requestAnimationFrame(() => {
    const id = canvas.dataset.frameId;
    setTimeout(() => paints.has(id) || paints.set(id, Date.now()));
  })).observe(canvas, { attributeFilter: ["data-frame-id"] });
}"""
_TIME_FILTER = f"""async (text) => {{
  const [search, began] = [document.querySelector("[type=search]"), performance.now()];
  search.value = text;
  search.dispatchEvent(new Event("input"));
  await {_AFTER_PAINT};
  return performance.now() - began;
}}"""


@contextmanager
def _camera(client: Client, sent: list[pb.Frame], boxes: list[Box]) -> Iterator[dict[int, float]]:
    """Sends in real time. Yields the Unix time at which each frame's result reached the sender."""
    answered: dict[int, float] = {}
    is_video, stop = sent[0].HasField("packet"), threading.Event()

    def send() -> None:
        began = time.monotonic()
        for index in itertools.count():
            if stop.wait(began + index / FPS - time.monotonic()):
                return
            session.track(sdk_frame(sent, index))
            answered[index] = time.time()

    with client.session(session_id=_SESSION_ID, codec="h264" if is_video else None) as session:
        for number, box in enumerate(boxes, 1):
            session.add(f"person-{number}", box)
        sender = threading.Thread(target=send)
        sender.start()
        try:
            yield answered
        finally:
            stop.set()
            sender.join()


def _server_cost(server: ServerProcess, answered: dict[int, float], seconds: float) -> str:
    """CPU ms for each frame, and the pictures that the server made meanwhile."""
    service = Service(server.address, server.pids)
    time.sleep(_SETTLE_SECONDS)
    pictures = server.metric("keepsight_pictures_total")
    cpu, frames = service.cpu_seconds(), len(answered)
    time.sleep(seconds)
    milliseconds = 1000 * (service.cpu_seconds() - cpu) / (len(answered) - frames)
    return f"{milliseconds:.1f} ({server.metric('keepsight_pictures_total') - pictures:.0f})"


def _watch(
    browser: Browser, url: str, server: ServerProcess, answered: dict[int, float], seconds: float
) -> tuple[dict[str, str], dict[str, str]]:
    """What reaches the screen, and what each state of the tab costs the server."""
    costs = {"no tab": _server_cost(server, answered, seconds)}
    page = browser.new_page(viewport=_WINDOW)
    page.goto(f"{url}#/?session={_SESSION_ID}")
    page.wait_for_selector("canvas[data-frame-id]")
    page.evaluate(_RECORD_PAINTS)
    began = time.time() + _SETTLE_SECONDS
    costs["shown"] = _server_cost(server, answered, seconds)
    paints = page.evaluate("[...paints]")
    set_hidden(page, True)
    costs["hidden"] = _server_cost(server, answered, seconds)
    set_hidden(page, False)
    page.close()
    costs["closed"] = _server_cost(server, answered, seconds)

    delays = [
        painted_ms - 1000 * answered[int(frame_id)]
        for frame_id, painted_ms in paints
        if began <= painted_ms / 1000 < began + seconds
    ]
    tracked = sum(began <= at < began + seconds for at in list(answered.values()))
    screen = {
        "frames a second": f"{tracked / seconds:.1f}",
        "pictures a second": f"{len(delays) / seconds:.1f}",
    }
    for name, percentile in (("median", 50), ("p99", 99)):
        screen[f"result to screen, {name}"] = f"{np.percentile(delays, percentile):.0f} ms"
    return screen, costs


def _overview(page: Page, url: str, server: ServerProcess, still: bytes) -> dict[str, str]:
    with Client(server.address) as client:
        for number in range(_SESSION_COUNT):
            labels = {"site": f"site-{number % 10}"}
            client.session(session_id=f"camera-{number:03}", labels=labels).track(still)
        before = server.metric("keepsight_pictures_total")
        page.goto(url)
        page.wait_for_selector(f".card:nth-child({_SESSION_COUNT})", state="attached")
        shown_ms = page.evaluate(f"{_AFTER_PAINT}.then(() => performance.now())")
        time.sleep(_SETTLE_SECONDS)
        thumbnails = server.metric("keepsight_pictures_total") - before
        narrow_ms, widen_ms = (page.evaluate(_TIME_FILTER, text) for text in ("site-3", ""))
    return {
        "until the cards show": f"{shown_ms:.0f} ms",
        "thumbnails made": f"{thumbnails:.0f}",
        "filter to a tenth": f"{narrow_ms:.0f} ms",
        "back to all": f"{widen_ms:.0f} ms",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", type=Path, help="the folder with street/")
    parser.add_argument("--seconds", type=float, default=20, help="how long each state is measured")
    arguments = parser.parse_args()
    scene = Scene.busiest_in(find_clips(arguments.clips / "street/MOT16-09")[0])
    people = scene.boxes(_TARGET_COUNT, _HEIGHT)
    cameras = {name: (frames_of(scene, _HEIGHT, name), people) for name in ("JPEG", "H.264")}
    for count in _PARADE_COUNTS:
        drawn = [pb.Frame(image=jpeg(picture)) for picture in parade.pictures(count)]
        cameras[f"JPEG, {count} targets"] = drawn, parade.boxes(count, 0)
    screens, costs = [], []
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(folder) as server,
        ViewerProcess(folder, "view", "--server", server.address) as viewer,
        Client(server.address) as client,
        chromium() as browser,
    ):
        for name, (frames, boxes) in cameras.items():
            with _camera(client, frames, boxes) as answered:
                screen, cost = _watch(browser, viewer.url, server, answered, arguments.seconds)
            screens.append({"camera": name} | screen)
            costs.append({"camera": name} | cost)
        print_table(f"One {_HEIGHT}p camera at {FPS} fps", screens)
        print_table("Server CPU ms per frame (and pictures made), by the state of the tab", costs)
        still = frames_of(scene, _HEIGHT, "JPEG")[0].image
        overview = _overview(browser.new_page(viewport=_WINDOW), viewer.url, server, still)
        print_table(f"The overview of {_SESSION_COUNT} sessions", [overview])


if __name__ == "__main__":
    main()
