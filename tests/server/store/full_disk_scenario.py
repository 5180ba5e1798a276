"""Fills the small disk at FOLDER, and checks the ways out. Arguments: FOLDER FILLER."""

import os
import shutil
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from keepsight_server.settings import Settings
from keepsight_server.store import DELETED, Entry, Key, StoreFullError, open_store

folder, filler = Path(sys.argv[1]), sys.argv[2]
settings = Settings(store=f"sqlite:///{folder}/s.db")
ENTRY, TTL = Entry("lease", False, b"record"), 600
pictures = {name: os.urandom(3 << 20) for name in ("deleted", "expiring", "kept")}


def fill_disk():
    if filler == "another program":
        with suppress(OSError), (folder / "log").open("ab", buffering=0) as log:
            while True:
                log.write(bytes(4096))
        assert shutil.disk_usage(folder).free == 0


with closing(open_store(settings)) as store:
    store.prepare()
    for name, picture in pictures.items():
        store.write(Key("", name), DELETED, ENTRY, picture, TTL)
    fill_disk()
    with pytest.raises(StoreFullError):
        for number in range(20):
            store.write(Key("", str(number)), DELETED, ENTRY, os.urandom(3 << 20), TTL)
    assert store.write(Key("", "kept"), "lease", ENTRY._replace(record=b"newer"), None, TTL)
    with suppress(StoreFullError):
        store.purge()
    fill_disk()
    assert store.delete(Key("", "deleted"), "lease", TTL)
    assert store.write(Key("", "expiring"), "lease", ENTRY, None, 0.01)
    with suppress(StoreFullError):
        store.purge()

time.sleep(0.02)
fill_disk()
with closing(open_store(settings)) as store:
    store.prepare()
    assert store.write(Key("", "new"), DELETED, ENTRY, b"", TTL)
    assert store.take(Key("", "kept"), "lease", "next", TTL) == (b"newer", pictures["kept"])
    disk = b"".join(path.read_bytes() for path in folder.glob("s.db*"))
    for name in ("deleted", "expiring"):
        assert not any(pictures[name][at : at + 32] in disk for at in range(0, 3 << 20, 1 << 17))
