"""Allocated memory over many frames, while sessions are opened and cancelled."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.faults.scene import image, true_box
from benchmarks.service.servers import Service
from keepsight_client import Client, Session
from tests.support.servers import ServerProcess, wait_until
from tests.support.stubs import Stream

_WORKERS = 2
_LASTING_TRACKERS = ("sentry", "kcf", "kcf", "kcf")  # the quickest one keeps the run short
_FRAMES_BEFORE_CANCEL = 3
_STAGES = 10
_WARM_UP_SHARE = 0.05


def measure(folder: Path, frames: int, cancelled: int) -> list[dict[str, str]]:
    with (
        ServerProcess(
            folder, workers=_WORKERS, session_ttl=5, warm_trackers="sentry,kcf"
        ) as server,
        Client(server.address) as client,
    ):
        sessions = [client.session(tracker) for tracker in _LASTING_TRACKERS]
        for session in sessions:
            session.add("figure", true_box(0))

        def megabytes_after(share: float) -> float:
            each = round(frames * share / len(sessions))
            with ThreadPoolExecutor(len(sessions) + 1) as threads:
                jobs = [threads.submit(_play, session, each) for session in sessions]
                jobs.append(threads.submit(_churn, server.address, round(cancelled * share)))
            for job in jobs:
                job.result()
            wait_until(lambda: server.metric("keepsight_sessions_active") == len(sessions))
            return Service(server.address, server.pids).allocated_mb()

        warm = megabytes_after(_WARM_UP_SHARE)
        levels = [megabytes_after(1 / _STAGES) for _ in range(_STAGES)]
    return [
        {
            "frames": f"{frames:,}",
            "cancelled sessions": f"{cancelled:,}",
            "after warm-up": f"{warm:.0f} MB",
            "highest": f"{max(levels):.0f} MB",
            "at the end": f"{levels[-1]:.0f} MB",
            "largest rise": f"{max(levels) / warm - 1:.1%}",
        }
    ]


def _play(session: Session, count: int) -> None:
    first = session.next_frame_id
    for reply in session.stream(map(image, range(first, first + count))):
        if "figure" not in reply.targets:
            raise RuntimeError(f"a frame was not tracked: {reply}")


def _churn(address: str, count: int) -> None:
    """Each session is cancelled with a target, and with a frame unanswered."""
    for _ in range(count):
        with Stream(address) as stream:
            stream.open().add("figure", true_box(0))
            for number in range(_FRAMES_BEFORE_CANCEL):
                stream.send(frame={"frame_id": number, "image": image(number)})
            stream.receive("frame_result")
