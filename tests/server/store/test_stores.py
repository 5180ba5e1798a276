"""One contract for both stores."""

import os
import shutil
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from keepsight_server.settings import Settings
from keepsight_server.store import DELETED, Entry, Key, StoreError, StoreFullError, open_store
from tests.support.servers import free_port, wait_until

KEY = Key("alice", "gate")
FIRST = Entry("lease-1", True, b"record")
TTL = 600


@pytest.fixture(params=["sqlite", "redis"])
def store(request, tmp_path):
    on_redis = request.param == "redis"
    url = request.getfixturevalue("redis_server").url if on_redis else f"sqlite:///{tmp_path}/s.db"
    with closing(open_store(Settings(store=url))) as opened:
        assert opened.write(KEY, DELETED, FIRST, b"\x00snapshot\xff", TTL)
        yield opened


def test_a_session_is_created_once(store):
    assert not store.write(KEY, DELETED, Entry("lease-2", True, b"other"), b"", TTL)
    assert store.read(KEY) == FIRST


def test_a_record_can_be_written_without_its_snapshot(store):
    assert store.write(KEY, "lease-1", Entry("lease-1", False, b"newer"), None, TTL)
    assert not store.read(KEY).held
    assert store.take(KEY, "lease-1", "lease-2", TTL) == (b"newer", b"\x00snapshot\xff")
    assert store.read(KEY) == Entry("lease-2", True, b"newer")


def test_taking_the_lease_fences_off_the_former_holder(store):
    store.take(KEY, "lease-1", "lease-2", TTL)
    assert not store.write(KEY, "lease-1", Entry("lease-1", True, b"stale"), b"stale", TTL)
    assert not store.delete(KEY, "lease-1", TTL)
    assert store.take(KEY, "lease-1", "lease-3", TTL) is None
    assert store.take(KEY, "lease-2", "lease-3", TTL) == (b"record", b"\x00snapshot\xff")


def test_a_deleted_session_cannot_be_written_back_but_its_id_is_free(store):
    assert store.delete(KEY, "lease-1", TTL)
    assert (store.read(KEY), store.page("alice", "", 9)) == (None, [])
    assert not store.write(KEY, "lease-1", FIRST, None, TTL)
    assert store.write(KEY, DELETED, Entry("lease-2", True, b"new"), None, TTL)
    assert store.take(KEY, "lease-2", "lease-3", TTL) == (b"new", b"")


def test_an_expired_session_is_gone_and_a_live_holder_can_write_it_again(store):
    store.write(KEY, "lease-1", FIRST, None, 0.01)
    wait_until(lambda: store.read(KEY) is None)
    store.purge()
    assert store.take(KEY, "lease-1", "lease-2", TTL) is None
    assert store.write(KEY, "lease-1", FIRST, None, TTL)
    assert store.take(KEY, "lease-1", "lease-2", TTL) == (b"record", b"")


def test_names_are_text_and_pages_hold_one_principal_in_order(store):
    ids = sorted(["*", "a:b", "a'; DROP TABLE sessions; --", "line\nbreak", "nul\0byte", "カメラ"])
    for principal in ("bob", "bob:a", "b*", "b%"):
        for session_id in ids:
            store.write(
                Key(principal, session_id), DELETED, Entry("l", True, principal.encode()), b"", TTL
            )
    for principal in ("bob", "b*", "b%"):
        pages = store.page(principal, "", 4) + store.page(principal, ids[3], 4)
        assert [(name, entry.record.decode()) for name, entry in pages] == [
            (i, principal) for i in ids
        ]


def test_only_a_principals_own_detached_sessions_are_counted(store):
    released = Entry("lease", False, b"")
    for key in (Key("alice", "a"), Key("alice", "b"), Key("alice", "c"), Key("bob", "a")):
        store.write(key, DELETED, released, b"", TTL)
    assert (store.count_detached("alice"), store.count_detached("bob")) == (3, 1)
    store.take(Key("alice", "a"), "lease", "resumed", TTL)
    store.delete(Key("alice", "b"), "lease", TTL)
    assert store.count_detached("alice") == 1
    store.write(Key("alice", "c"), "lease", released, None, 0.01)
    wait_until(lambda: store.count_detached("alice") == 0)
    assert [name for name, _ in store.page("alice", "", 9)] == ["a", "gate"]


def test_redis_lists_without_scanning_even_what_was_stored_with_no_index(redis_server):
    admin, fields = redis_server.client, {"lease": "ab:holder", "held": 0, "record": b"old"}
    admin.hset("keepsight:session:a%3Ab:gate:1", mapping=fields)
    admin.expire("keepsight:session:a%3Ab:gate:1", TTL)
    with closing(open_store(Settings(store=redis_server.url))) as store:
        store.prepare()
        admin.config_resetstat()
        assert store.page("a:b", "", 9) == [("gate:1", Entry("ab:holder", False, b"old"))]
        assert store.count_detached("a:b") == 1
    assert not {"cmdstat_scan", "cmdstat_keys"} & admin.info("commandstats").keys()


def on_disk(folder, picture):
    """Whether any piece of the picture is in a file."""
    try:
        disk = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    except FileNotFoundError:  # Redis is replacing its files
        return True
    return any(picture[at : at + 32] in disk for at in range(0, len(picture) - 32, 500))


@pytest.mark.parametrize("ending", ["delete", "expiry"])
@pytest.mark.parametrize("kind", ["sqlite", "redis"])
def test_pictures_leave_the_disk_with_their_session(kind, ending, request, tmp_path):
    url, kept = f"sqlite:///{tmp_path}/s.db", os.urandom(30_000)
    pictures = [os.urandom(size) for size in (50_000, 900, 20_000)]
    if kind == "redis":
        server = request.getfixturevalue("redis_server")
        url = server.url
        server.client.config_set("appendonly", "yes")
        wait_until(lambda: not server.client.info("persistence")["aof_rewrite_in_progress"])
    with closing(open_store(Settings(store=url, redis_rewrite_interval=0.2))) as store:
        for picture in pictures:
            store.write(KEY, "lease-1", FIRST, picture, TTL)
        store.write(Key("alice", "other"), DELETED, FIRST, kept, TTL)
        if kind == "redis":
            server.client.save()
        assert on_disk(tmp_path, pictures[-1])
        if ending == "delete":
            store.delete(KEY, "lease-1", TTL)
        else:
            store.write(KEY, "lease-1", FIRST._replace(held=False), None, 0.01)
        wait_until(lambda: store.purge() or not any(on_disk(tmp_path, each) for each in pictures))
        assert store.take(Key("alice", "other"), "lease-1", "lease-2", TTL) == (b"record", kept)


def test_a_redis_that_keeps_nothing_on_disk_is_not_made_to(redis_server):
    with closing(open_store(Settings(store=redis_server.url))) as store:
        store.delete(KEY, "lease-1", TTL)
        wait_until(lambda: store.purge() or redis_server.client.exists("keepsight:rewrite-lock"))
    assert redis_server.client.info("stats")["total_forks"] == 0


def test_a_file_of_the_first_format_keeps_its_sessions_and_loses_its_free_pages(tmp_path):
    path, picture = tmp_path / "s.db", os.urandom(50_000)
    shutil.copy(Path(__file__).parents[1] / "data/sessions-v1.db", path)

    def contents():
        with closing(sqlite3.connect(path)) as db:
            return db.execute("SELECT * FROM sessions NATURAL LEFT JOIN snapshots").fetchall()

    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("PRAGMA secure_delete = OFF")
        db.execute("UPDATE sessions SET expires = 1e12")
        db.execute("INSERT INTO snapshots VALUES ('gone', 'gone', ?)", (picture,))
        db.execute("DELETE FROM snapshots WHERE id = 'gone'")
    before = contents()
    assert before and on_disk(tmp_path, picture)
    with closing(open_store(Settings(store=f"sqlite:///{path}"))) as store:
        store.prepare()
        assert not on_disk(tmp_path, picture)
    assert contents() == before


@pytest.mark.parametrize("pattern", ["s.db", "s.db*", "s.db-wal", "s.db-shm"])
def test_no_write_to_a_deleted_sqlite_file_is_called_done(pattern, tmp_path):
    settings, other = Settings(store=f"sqlite:///{tmp_path}/s.db"), Key("alice", "other")
    with closing(open_store(settings)) as one, closing(open_store(settings)) as two:
        one.write(Key("alice", "earlier"), DELETED, FIRST, b"", TTL)
        for path in tmp_path.glob(pattern):
            path.unlink()
        for worker, key in ((one, KEY), (two, other)):
            with pytest.raises(StoreError, match="deleted"):
                worker.write(key, "lease-1", FIRST, b"", TTL)
            assert worker.write(key, "lease-1", FIRST, b"", TTL)
        assert one.read(other) == two.read(KEY) == FIRST
        query = "import sqlite3; print(*sqlite3.connect('s.db').execute('SELECT id FROM sessions'))"
        found = subprocess.check_output([sys.executable, "-c", query], cwd=tmp_path, text=True)
    assert "gate" in found and "other" in found
    assert ("earlier" in found) == ("-" in pattern)


def test_the_default_store_is_in_the_state_folder_for_its_owner_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_state_path", lambda name: tmp_path / name)
    with closing(open_store(Settings(store=None))) as store:
        store.write(KEY, DELETED, FIRST, b"", TTL)
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes.pop("keepsight") == 0o700
    assert set(modes.values()) == {0o600}


def test_a_sqlite_path_is_relative_unless_it_begins_with_a_slash(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    open_store(Settings(store="sqlite:///here.db")).close()
    assert (tmp_path / "here.db").exists()
    with pytest.raises(StoreError, match="four slashes"):
        open_store(Settings(store=f"sqlite://{tmp_path}/there.db"))


@pytest.mark.parametrize(
    "url",
    ["postgres://:hunter2@db", "redis://:hunter2@127.0.0.1:{port}", "redis://127.0.0.1:hunter2"],
)
def test_an_unusable_store_is_explained_without_its_password(url):
    with pytest.raises(StoreError) as caught:
        open_store(Settings(store=url.format(port=free_port()))).purge()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("mark", "/?#")
def test_a_password_that_would_end_the_host_is_refused(mark):
    with pytest.raises(StoreError, match="%2F"):
        open_store(Settings(store=f"redis://:1234{mark}hunter2@127.0.0.1:{free_port()}"))


def test_a_crowds_snapshot_is_fenced_like_any_other(store):
    crowd = os.urandom(3 << 20)
    assert not store.write(KEY, "stale", FIRST, crowd, TTL)
    assert store.take(KEY, "lease-1", "lease-2", TTL) == (b"record", b"\x00snapshot\xff")
    assert store.write(KEY, "lease-2", Entry("lease-2", False, b"newer"), crowd, TTL)
    assert store.take(KEY, "lease-2", "lease-3", TTL) == (b"newer", crowd)
    assert store.delete(KEY, "lease-3", TTL)
    assert not store.write(KEY, "lease-3", FIRST, crowd, TTL)


def test_redis_takes_a_crowds_snapshot_outside_lua_and_only_with_room(redis_server):
    admin, crowd = redis_server.client, os.urandom(3 << 20)
    admin.config_set("slowlog-log-slower-than", 0)
    with closing(open_store(Settings(store=redis_server.url))) as store:
        assert store.write(KEY, DELETED, FIRST, crowd, TTL)
        assert 0 < admin.ttl("keepsight:session:alice:gate") <= TTL
        scripts = [x["command"] for x in admin.slowlog_get(99) if x["command"].startswith(b"EVAL")]
        assert scripts and not any(b"snapshot" in each for each in scripts)
        admin.config_set("maxmemory", 1)
        with pytest.raises(StoreFullError):
            store.write(KEY, "lease-1", FIRST, crowd, TTL)
        assert store.take(KEY, "lease-1", "lease-2", TTL) == (b"record", crowd)
