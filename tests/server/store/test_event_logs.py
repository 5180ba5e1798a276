"""One contract for the event logs of both stores."""

import shutil
import time
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from keepsight_server.settings import Settings
from keepsight_server.store import DELETED, Entry, EventWrite, Key, StoreFullError, open_store
from tests.support.servers import wait_until

GATE, YARD = Key("alice", 'gate: "\0\n é😀'), Key("alice", "yard")
HELD = Entry("lease", True, b"record")
TTL = 600


@pytest.fixture(params=["sqlite", "redis"])
def opened(request, tmp_path):
    on_redis = request.param == "redis"
    url = request.getfixturevalue("redis_server").url if on_redis else f"sqlite:///{tmp_path}/s.db"
    with ExitStack() as stack:
        yield lambda **more: stack.enter_context(closing(open_store(Settings(store=url, **more))))


@pytest.fixture
def store(opened):
    return opened()


def write(store, key, *new, lease="lease", ttl=TTL, **fields):
    fields = {"writer": repr(new), "stalls_in_seconds": TTL, "came_back": b"back"} | fields
    return store.write(key, lease, HELD, None, ttl, EventWrite(new, **fields))


def bodies(store, principal="alice", session_id="", after=0):
    return [each.body for each in store.read_events(principal, session_id, after, 99).events]


def is_whole_after(store, position):
    return store.read_events("alice", "", position, 9).is_whole


def test_a_log_is_in_order_and_for_one_principal(store):
    write(store, GATE, b"a", b"\xff b\0")
    write(store, Key("alice:gate", ""), b"stranger")
    write(store, YARD, b"c")
    write(store, GATE, b"d")
    events = store.read_events("alice", "", 0, 3).events
    assert [(each.session_id, each.body) for each in events] == [
        (GATE.session_id, b"a"),
        (GATE.session_id, b"\xff b\0"),
        ("yard", b"c"),
    ]
    assert bodies(store, after=events[1].position) == [b"c", b"d"]
    assert bodies(store, *GATE, after=events[0].position) == [b"\xff b\0", b"d"]
    assert bodies(store, after=store.position_before("alice", "", 2)) == [b"c", b"d"]
    assert store.position_before(*GATE, 1) == events[1].position
    assert store.position_before(*GATE, 3) == 0
    assert bodies(store, "bob") == bodies(store, "bob", "yard") == []


def test_a_repeated_write_logs_nothing_twice_and_a_fenced_one_nothing(store):
    write(store, GATE, b"0", b"1", writer="first")
    write(store, GATE, b"0", b"1", b"2", writer="first")
    write(store, GATE, b"2", b"3", writer="first", first_number=2)
    write(store, GATE, b"new 0", writer="second")
    assert not write(store, GATE, b"stale", lease="former")
    assert store.delete(GATE, "lease", TTL, EventWrite([b"new 0", b"closed"], "second"))
    assert bodies(store) == [b"0", b"1", b"2", b"3", b"new 0", b"closed"]


def test_a_stall_and_its_end_are_each_logged_once(store):
    write(store, GATE, stalls_in_seconds=0.05)
    write(store, YARD)
    wait_until(lambda: store.sweep_events(b"stalled") == 1)
    write(store, GATE, stalls_in_seconds=-3)
    assert store.sweep_events(b"stalled") == 1
    write(store, GATE, b"news")
    write(store, GATE)
    assert store.sweep_events(b"stalled") == 0
    assert bodies(store) == [b"stalled", b"back", b"news"]


@pytest.mark.parametrize("noticed_by", ["the sweep", "a new session of that id"])
def test_an_expiry_logs_what_the_holder_left_for_it(store, noticed_by):
    write(store, GATE, b"opened", on_expiry=[b"outdated"])
    write(store, GATE, on_expiry=[b"ended", b"closed"])
    write(store, GATE, ttl=0.01)
    wait_until(lambda: store.read(GATE) is None)
    if noticed_by == "the sweep":
        store.purge()
        wait_until(lambda: store.sweep_events(b"stalled") == 0 and len(bodies(store)) > 1)
    write(store, GATE, b"opened again", lease=DELETED)
    store.sweep_events(b"stalled")
    assert bodies(store) == [b"opened", b"ended", b"closed", b"opened again"]


def test_a_deletion_takes_only_that_sessions_events_and_spoils_no_cursor(store):
    write(store, GATE, b"a", on_expiry=[b"expired"], stalls_in_seconds=-1)
    write(store, YARD, b"b")
    assert store.sweep_events(b"stalled") == 1
    cursor = store.read_events("alice", "", 0, 1).events[0].position
    store.forget_events(YARD, b"deleted")  # it exists, so its events stay
    store.delete(GATE, "lease", TTL, EventWrite([b"deleted"], forget_earlier=True))
    page = store.read_events("alice", "", cursor, 9)
    store.forget_events(GATE, b"deleted")
    assert store.sweep_events(b"stalled") == 0
    assert store.read_events("alice", "", cursor, 9) == page
    assert page.is_whole
    assert bodies(store) == [b"b", b"deleted"]


def test_retention_by_count_and_by_age_tells_which_cursors_are_too_old(opened):
    store = opened(max_events=3, event_retention=1)
    assert is_whole_after(store, 0) and not is_whole_after(store, time.time_ns() // 1000)
    write(store, GATE, b"0", b"1", b"2")
    cursors = [each.position for each in store.read_events("alice", "", 0, 9).events]
    write(store, YARD, b"3", b"4")
    page = store.read_events("alice", "", 0, 9)
    assert bodies(store) == [b"2", b"3", b"4"] and bodies(store, *GATE) == [b"2"]
    assert [is_whole_after(store, each) for each in (0, *cursors)] == [False, False, True, True]
    wait_until(lambda: store.sweep_events(b"stalled") or not bodies(store))
    assert is_whole_after(store, page.last) and not is_whole_after(store, cursors[-1])


def test_the_positions_of_deleted_events_are_capped_and_go_with_retention(opened):
    store = opened(max_events=3)
    cursors = []
    for key in (GATE, YARD):
        write(store, key, b"a", b"b")
        cursors += [each.position for each in store.read_events(*key, 0, 9).events]
        store.delete(key, "lease", TTL, EventWrite([b"deleted"], forget_earlier=True))
    assert [is_whole_after(store, each) for each in cursors] == [False, True, True, True]
    write(store, Key("alice", "dock"), b"c", b"d", b"e")
    assert not any(is_whole_after(store, each) for each in cursors)


def test_a_cursor_from_after_the_save_that_redis_came_back_from_is_refused(redis_server):
    with closing(open_store(Settings(store=redis_server.url))) as store:
        write(store, GATE, b"saved")
        saved = store.read_events("alice", "", 0, 9).last
        redis_server.client.save()
        write(store, GATE, b"lost")
        lost = store.read_events("alice", "", 0, 9).last
    redis_server.kill()
    redis_server.start()
    with closing(open_store(Settings(store=redis_server.url))) as store:
        assert not is_whole_after(store, lost)
        write(store, GATE, b"new")
        assert not is_whole_after(store, lost)
        assert is_whole_after(store, saved) and bodies(store, after=saved) == [b"new"]


def test_a_full_redis_takes_no_new_events_but_still_sweeps_and_deletes(redis_server):
    with closing(open_store(Settings(store=redis_server.url))) as store:
        write(store, GATE, b"a", stalls_in_seconds=-1)
        redis_server.client.config_set("maxmemory", 1)
        with pytest.raises(StoreFullError):
            write(store, GATE, b"b")
        assert write(store, GATE, stalls_in_seconds=-1)
        assert store.sweep_events(b"stalled") == 1
        assert store.delete(GATE, "lease", TTL, EventWrite([b"closed"]))
        store.forget_events(GATE, b"deleted")
        assert bodies(store) == [b"deleted"]


def test_a_file_of_the_first_format_gets_a_log(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "data/sessions-v1.db", tmp_path / "s.db")
    with closing(open_store(Settings(store=f"sqlite:///{tmp_path}/s.db"))) as store:
        store.prepare()
        write(store, GATE, b"a")
        assert (bodies(store), store.sweep_events(b"stalled")) == ([b"a"], 0)
