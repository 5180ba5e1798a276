"""More work than the worker can do."""

import asyncio
import threading
import time
from contextlib import closing
from functools import partial

from keepsight.v1 import tracking_pb2 as pb
from keepsight_server.media.frames import EncodedFrame, Payload
from keepsight_server.media.history import FrameHistory
from keepsight_server.runtime.compute import ComputePool
from keepsight_server.runtime.inbox import Inbox
from tests.support.stubs import START, WALK, boxes, call, walk_jpegs

TRACKED, SKIPPED = pb.FRAME_OUTCOME_TRACKED, pb.FRAME_OUTCOME_SKIPPED


def burst(frame_ids):
    return [pb.Frame(frame_id=index, image=walk_jpegs()[index % 60]) for index in frame_ids]


def load(stream):
    """Makes each frame take far longer to track than to send."""
    for number in range(12):
        stream.add(f"scenery {number}", (25 * number, 190, 24, 40))


def test_waiting_drops_nothing(stream):
    stream.add("a", START)
    results = stream.play(burst(range(150)))
    assert [(each.frame_id, each.outcome) for each in results] == [(i, TRACKED) for i in range(150)]


def test_keeping_the_latest_skips_frames_and_loses_no_command(server, dial):
    stream = dial(server).open(settings={"overload_policy": pb.OVERLOAD_POLICY_KEEP_LATEST})
    load(stream)
    for frame in burst(range(30)):
        stream.send(frame=frame)
    stream.send_command("a", add={"box": dict(WALK.boxes[30]._asdict())})
    results = stream.play(burst(range(30, 60)))
    assert [result.frame_id for result in results] == list(range(60))
    assert boxes(results[30])["a"] == WALK.boxes[30]
    assert results[-1].outcome == TRACKED
    skipped = sum(result.outcome == SKIPPED for result in results)
    session = call(server.address, "GetSession", session_id=stream.opened.session_id).session
    assert session.skipped_frame_count == skipped > 0


def test_a_slow_job_does_not_hold_up_the_others():
    async def scenario():
        release = threading.Event()
        with closing(ComputePool()) as pool:
            slow = pool.run(lambda: release.wait(60))
            assert [await pool.run(lambda n=n: n) for n in range(20)] == list(range(20))
            assert not slow.done()
            release.set()
            assert await slow

    asyncio.run(scenario())


def test_a_job_whose_caller_is_cancelled_still_reports_its_end():
    async def scenario():
        release, ended = threading.Event(), asyncio.Event()
        with closing(ComputePool()) as pool:
            pool.run(lambda: release.wait(60), on_done=ended.set).cancel()
            await asyncio.sleep(0.05)
            assert not ended.is_set()
            release.set()
            await asyncio.wait_for(ended.wait(), 60)

    asyncio.run(scenario())


def test_principals_take_turns_however_many_jobs_each_has():
    async def scenario():
        order = []
        with closing(ComputePool()) as pool:
            release = threading.Event()
            jobs = [pool.run(lambda: release.wait(60), isolated=True)]
            jobs += [pool.run(partial(order.append, name), name) for name in "aaaabbc"]
            release.set()
            await asyncio.gather(*jobs)
        return "".join(order)

    assert asyncio.run(scenario()) == "abcabaa"


def test_one_principal_cannot_take_every_thread():
    async def scenario():
        release, started = threading.Event(), []
        with closing(ComputePool()) as pool:
            slow = [pool.run(lambda: started.append(1) or release.wait(60), "a") for _ in range(20)]
            while len(started) < 4:
                await asyncio.sleep(0.01)
            await asyncio.sleep(0.2)  # time enough for it to take more
            assert [await pool.run(lambda n=n: n, "b") for n in range(20)] == list(range(20))
            assert len(started) == 4
            release.set()
            assert all(await asyncio.gather(*slow))

    asyncio.run(scenario())


def test_an_isolated_job_runs_beside_no_other():
    async def scenario():
        running, company = set(), {}

        def job(name):
            running.add(name)
            time.sleep(0.15)
            company[name] = running - {name}
            running.remove(name)

        with closing(ComputePool()) as pool:
            jobs = [pool.run(partial(job, "before"), "a")]
            await asyncio.sleep(0.02)
            jobs.append(pool.run(partial(job, "suspect"), "b", isolated=True))
            jobs.append(pool.run(partial(job, "after"), "c"))
            await asyncio.gather(*jobs)
        return company

    company = asyncio.run(scenario())
    assert not company["suspect"]
    assert "suspect" not in company["before"] | company["after"]


def test_the_inbox_is_bounded_in_count_and_in_bytes():
    def capacity(keeps_latest, size):
        inbox, data = Inbox(keeps_latest), bytes(size)
        while not inbox.full:
            inbox.put(EncodedFrame(0, 0.0, Payload.IMAGE, data))
        return len(inbox)

    assert [capacity(False, size) for size in (0, 1 << 20, 40 << 20)] == [64, 5, 1]
    assert capacity(True, 40 << 20) == 2  # one to skip, and one to skip to


def test_video_without_keyframes_does_not_fill_the_history():
    history = FrameHistory(max_bytes=1 << 20)
    for index in range(1000):
        history.append(EncodedFrame(index, 0.0, Payload.PACKET, bytes(10_000), keyframe=index == 0))
        assert sum(len(frame.data) for frame in history.from_keyframe_of(0)) <= 1 << 20
    assert history.from_keyframe_of(999) == []
