import time
from concurrent.futures import ThreadPoolExecutor

from keepsight_cli.viewer.playback import Playback, with_steps
from keepsight_client import Client, Frame, Outcome
from tests.client.footage import JPEGS


def steps(*times):
    return [step for _, step in with_steps(Frame(b"", each) for each in times)]


def test_frames_wait_as_long_as_the_file_says_within_reason():
    assert steps(5, 5.5, 7, 7, None, 4000) == [0, 0.5, 1.5, 0, 0, 10]


def test_b_frames_settle_into_even_steps():
    assert steps(0, 3, 1, 2, 6, 4, 5, 9, 7, 8, 12, 10, 11) == [
        0,
        3,
        0,
        0,
        0,
        0,
        1,
        1,
        1,
        1,
        1,
        1,
        1,
    ]


def test_a_paused_file_goes_as_far_as_its_first_good_picture(server):
    frames = [Frame(data, index / 10) for index, data in enumerate([b"junk", *JPEGS[:5]])]
    playback = Playback(duration=None, paused=True)
    with (
        Client(server.address) as client,
        client.session() as session,
        playback.stream(session, frames) as replies,
        ThreadPoolExecutor() as pool,
    ):
        opening = [next(replies).outcome for _ in range(2)]
        rest = pool.submit(list, replies)
        time.sleep(0.2)
        sent_while_paused = session.next_frame_id
        resumed_at, playback.paused = time.monotonic(), False

    assert (opening, sent_while_paused) == ([Outcome.FAILED, Outcome.NO_TARGETS], 2)
    assert len(rest.result()) == 4
    assert time.monotonic() - resumed_at >= 0.3
