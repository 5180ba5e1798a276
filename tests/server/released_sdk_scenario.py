"""A program for the SDK of release 0.1.0. It runs with that SDK first on its path.

It reads the server's address, a codec and a pickled clip from its arguments. Halfway through, it
prints a line and waits for one, so that the server can be restarted.
"""

import pickle
import sys
from pathlib import Path

import keepsight_client
from keepsight_client import Client, Frame, State

address, codec, clip, sdk_folder = sys.argv[1:]
assert Path(keepsight_client.__file__).is_relative_to(sdk_folder)
packets, truth = pickle.loads(Path(clip).read_bytes())
frames = [Frame(data, seconds, keyframe=keyframe) for data, seconds, keyframe in packets]


def assert_on_the_walker(reply, index, *target_ids):
    assert set(reply.targets) == set(target_ids), reply
    for target in reply.targets.values():
        assert max(abs(a - b) for a, b in zip(target.box, truth[index], strict=True)) < 12, reply


patience = {"timeout": 120, "connect_timeout": 120, "reconnect_timeout": 120}
with (
    Client(address, **patience) as client,
    client.session(tracker="kcf", codec=codec or None) as session,
):
    session.add("first", truth[0])
    (waiting,) = client.get_session(session.id).targets.values()
    assert waiting.state is State.PENDING
    replies = [session.track(frame) for frame in frames[:10]]
    assert_on_the_walker(replies[-1], 9, "first")

    session.remove("first")
    replies += [session.track(frame) for frame in frames[10:15]]
    session.add("walker", truth[8], at=replies[8].frame_id)
    replies += [session.track(frame) for frame in frames[15:25]]
    assert_on_the_walker(replies[-1], 24, "walker")

    session.correct("walker", truth[25])
    assert tuple(session.track(frames[25]).targets["walker"].box) == truth[25]

    print("restart", flush=True)
    input()
    *_, last = session.stream(frames[26:40])
    assert session.resumed == "EXACT"
    assert_on_the_walker(last, 39, "walker")
