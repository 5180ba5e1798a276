"""A worker's memory budget."""

import asyncio

import grpc
import numpy as np
import psutil
import pytest

from keepsight.v1 import tracking_pb2 as pb
from keepsight_server.runtime import memory
from keepsight_server.runtime.memory import MemoryBudget, Reservations, worker_budget_bytes
from keepsight_server.runtime.system import usable_memory_bytes
from keepsight_server.settings import Settings
from keepsight_server.telemetry import metrics
from tests.support.encodings import video_packets
from tests.support.servers import ServerProcess, wait_until
from tests.support.stubs import INTERVAL_US, START

MB = 1 << 20
BUDGET_MB = 48
EXHAUSTED = grpc.StatusCode.RESOURCE_EXHAUSTED


class Holder:
    """A session as the budget sees it."""

    def __init__(self, history, other=0):
        self.history_bytes, self.other = history, other

    def memory_bytes(self):
        return self.history_bytes + self.other

    def trim_history(self, max_bytes):
        self.history_bytes = min(self.history_bytes, max_bytes)


def with_budget(scenario):
    async def run():
        meter = metrics.SharedMetrics(1).meters()[0]
        await scenario(MemoryBudget(100 * MB, meter), meter)

    asyncio.run(run())


def test_the_longest_histories_are_trimmed_and_a_busy_one_after_its_job():
    async def scenario(budget, meter):
        short, idle, busy = Holder(5 * MB), Holder(45 * MB), Holder(45 * MB)
        accounts = [budget.open_account(each, Reservations(budget)) for each in (short, idle, busy)]
        accounts[2].begin_job()
        accounts[0].set_queued(10 * MB)
        assert [each.history_bytes / MB for each in (short, idle, busy)] == [5, 40, 45]
        accounts[2].settle()
        assert busy.history_bytes == 40 * MB
        for account in accounts:
            account.close()
        assert meter.get(metrics.MEMORY_USED) == 0

    with_budget(scenario)


def test_history_gives_way_before_anything_is_refused():
    async def scenario(budget, meter):
        hoarder, decoder = Holder(99 * MB), Holder(0)
        budget.open_account(hoarder, Reservations(budget))
        reservations = Reservations(budget)
        account = budget.open_account(decoder, reservations)
        assert reservations.reserve(85 * MB)
        await asyncio.sleep(0)
        assert hoarder.history_bytes == 10 * MB
        assert budget.admits_session(returning=False)
        assert not reservations.reserve(6 * MB)
        assert [budget.admits_frame(size * MB) for size in (15, 16)] == [True, False]
        assert meter.get(metrics.MEMORY_REFUSALS) == 2
        decoder.other = 95 * MB  # the session's own count replaces what it reserved
        account.settle()
        assert [budget.admits_session(returning) for returning in (False, True)] == [False, True]
        assert not budget.allows_read_ahead

    with_budget(scenario)


def test_a_connection_is_charged_for_its_receive_buffer():
    async def scenario(budget, meter):
        account = budget.open_account(Holder(0), Reservations(budget))
        assert account.admit_frame(6 * MB)
        account.settle()
        assert not account.admit_frame(95 * MB)
        assert meter.get(metrics.MEMORY_USED) == 6 * MB

    with_budget(scenario)


@pytest.mark.parametrize(
    ("usable_mb", "workers", "budget_mb"), [(4096, 2, 1336), (65536, 4, 2560), (512, 2, 128)]
)
def test_the_default_budget_is_a_share_of_the_memory(usable_mb, workers, budget_mb, monkeypatch):
    monkeypatch.setattr(memory, "usable_memory_bytes", lambda: usable_mb * MB)
    assert worker_budget_bytes(Settings(), workers) == budget_mb * MB


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": 300 * MB}),
        ("0::/pod/app", {"pod/memory.max": 300 * MB, "pod/app/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/abc", {"memory/memory.limit_in_bytes": 300 * MB}),
    ],
)
def test_a_containers_limit_counts_and_not_the_machines_memory(membership, files, tmp_path):
    assert usable_memory_bytes(tmp_path) == psutil.virtual_memory().total
    files = {f"sys/fs/cgroup/{name}": value for name, value in files.items()}
    for name, value in (files | {"proc/self/cgroup": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{value}\n")
    assert usable_memory_bytes(tmp_path) == 300 * MB


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with ServerProcess(tmp_path_factory.mktemp("memory"), memory_megabytes=BUDGET_MB) as server:
        yield server


@pytest.fixture
def small(running):
    wait_until(lambda: running.metric("keepsight_worker_memory_used_bytes") == 0)
    return running


def raw(width, height):
    data = bytes(3 * width * height)
    return {"format": pb.PIXEL_FORMAT_BGR, "width": width, "height": height, "data": data}


def test_raw_sessions_stay_within_the_budget_and_give_their_memory_back(small, dial):
    def resident_mb():
        return small.metric("keepsight_worker_resident_memory_bytes") / MB

    streams, frame = [dial(small).open() for _ in range(6)], raw(640, 480)
    before = resident_mb()
    for stream in streams:  # 210 MB in all
        results = [stream.track(index, raw=frame) for index in range(40)]
        assert {result.outcome for result in results} == {pb.FRAME_OUTCOME_NO_TARGETS}
    assert BUDGET_MB / 2 < resident_mb() - before < BUDGET_MB * 1.5
    assert small.metric("keepsight_history_trims_total") > 0
    assert not streams[0].add("recent", START, at=38).HasField("error")
    assert streams[1].add("old", START, at=5).error.reason == pb.ERROR_REASON_FRAME_NOT_AVAILABLE
    for stream in streams:
        stream.finish(close=True)
    wait_until(lambda: resident_mb() - before < BUDGET_MB / 3)


def test_a_frame_that_cannot_fit_is_refused_and_the_session_goes_on(small, dial):
    stream = dial(small).open()
    assert stream.track(0, raw=raw(5000, 3500)).error.status_code == EXHAUSTED.value[0]
    assert stream.track(1, raw=raw(64, 48)).outcome == pb.FRAME_OUTCOME_NO_TARGETS


def test_a_decoder_that_cannot_fit_is_never_started(small, dial):
    ((data, _),) = video_packets([np.zeros((3072, 4096, 3), np.uint8)], "h264")
    stream = dial(small).open(settings={"codec": pb.CODEC_H264})
    stream.add("a", START)
    packet = {"data": data, "keyframe": True, "presentation_time_us": INTERVAL_US}
    (result,) = stream.play([pb.Frame(frame_id=0, packet=packet)])
    assert result.error.reason == pb.ERROR_REASON_OUT_OF_MEMORY


def test_targets_are_refused_once_they_fill_the_budget(small, dial):
    streams = [dial(small).open() for _ in range(8)]
    errors = (stream.add(str(number), START).error for stream in streams for number in range(60))
    refusal = next(error for error in errors if error.reason)
    assert refusal.status_code == EXHAUSTED.value[0] and "memory" in refusal.message
    assert small.metric("keepsight_worker_memory_used_bytes") <= BUDGET_MB * MB
