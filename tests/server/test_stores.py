"""One contract for both stores."""

import stat
from contextlib import closing

import pytest

from keepsight_server.settings import Settings
from keepsight_server.store import DELETED, Entry, Key, StoreError, open_store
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
