"""The files of a SQLite database: which ones a connection has open, and the room left for them."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

# SQLite needs room even to delete. This covers moving a full log (4 MB) into the database.
RESERVE_BYTES = 5 << 20
_OWNER_ONLY = 0o600
_OWNER_ONLY_FOLDER = 0o700


class DatabaseFiles:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()  # SQLite puts the journals beside the target of a link
        self._journals = [Path(f"{self.path}-{kind}") for kind in ("wal", "shm")]
        self._reserve = Path(f"{self.path}-reserve")
        self._opened: dict[Path, int | None] = {}

    @contextmanager
    def opening(self) -> Iterator[None]:
        """Wraps the opening of a connection. The workers take turns, so only one creates files."""
        import fcntl  # an embedded server has no files, and may run where there is no fcntl

        self.path.parent.mkdir(mode=_OWNER_ONLY_FOLDER, parents=True, exist_ok=True)
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
            self._opened = {each: _inode(each) for each in (self.path, *self._journals)}
        finally:
            os.close(folder)

    def create(self) -> None:
        """Creates the database if it is missing, and drops journals that belong to a former one."""
        missing = not self.path.exists()
        for journal in self._journals:
            if missing or (self._opened and self.is_intact(journal)):
                journal.unlink(missing_ok=True)
        if missing:  # touching an open file would drop the process's SQLite locks on it
            self.path.touch(mode=_OWNER_ONLY)  # SQLite gives its journals the same mode

    @contextmanager
    def replacement(self) -> Iterator[Path]:
        """Yields a new file that then takes the database's place."""
        copy = Path(f"{self.path}-copy")
        copy.unlink(missing_ok=True)
        copy.touch(mode=_OWNER_ONLY)
        yield copy
        copy.replace(self.path)

    def is_intact(self, path: Path) -> bool:
        """Whether that name still leads to the file that the connection opened."""
        return _inode(path) == self._opened[path]

    def all_intact(self) -> bool:
        return all(map(self.is_intact, self._opened))

    def room(self, database_bytes: int) -> int:
        """The free bytes once the reserve is whole and the database has grown to that size."""
        owed = RESERVE_BYTES - _size(self._reserve) + max(database_bytes - _size(self.path), 0)
        return shutil.disk_usage(self.path.parent).free - owed

    def fill_reserve(self) -> None:
        """Sets room aside, or as much as there is, so that other programs cannot take it."""
        if (missing := RESERVE_BYTES - _size(self._reserve)) > 0:
            with suppress(OSError):
                self._reserve.touch(mode=_OWNER_ONLY)
                with self._reserve.open("r+b", buffering=0) as reserve:
                    reserve.seek(RESERVE_BYTES - missing)
                    reserve.write(os.urandom(missing))  # zeros take no room on some file systems

    def release_reserve(self) -> None:
        self._reserve.unlink(missing_ok=True)


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
