"""A SQLite connection that outlives a full disk and a deleted file, and keeps no deleted data."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from .base import StoreError, StoreFullError
from .sqlite_files import DatabaseFiles

IN_MEMORY = Path(":memory:")

_BUSY_MS = 2000
_CHECKPOINT_BUSY_MS = 100  # a checkpoint holds up every writer while it waits for a reader
_SHRINK_PAGES = 256  # small steps need little room on the disk
_SHRINK_STEPS = 32  # for one call, so that writes get their turn
_MARGIN_BYTES = 1 << 20
_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)
_PRAGMAS = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA journal_size_limit = 16777216;
PRAGMA foreign_keys = ON;
PRAGMA secure_delete = ON;
"""


class Database:
    """Any thread may use it. Every failure is a StoreError."""

    def __init__(self, path: Path, schema: str) -> None:
        self._schema = schema
        self._lock = threading.RLock()
        self._files = None if path == IN_MEMORY else DatabaseFiles(path)
        self._needs_scrub = False
        if self._files is None:
            self._connect(path)
            return
        try:
            with _as_store_error():
                self._open(self._files)
        except StoreError as error:
            raise StoreError(f"{path}: {error}") from error

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._in_use():
            return self._connection.execute(statement, values).fetchall()

    def change(self, statement: str, *values: object) -> int:
        """Runs a statement inside `transact`, and returns the number of rows that it changed."""
        return self._connection.execute(statement, values).rowcount

    def transact[T](self, work: Callable[[], T], growth: int | None = None) -> T:
        """Runs a transaction. One that adds `growth` bytes is refused before the disk is full.

        Any other may use the reserve, so that deleting works when nothing else does.
        """
        with self._in_use():
            if growth is not None:
                self._require_room(growth)
                return self._commit(work)
            try:
                return self._commit(work)
            except sqlite3.Error as error:
                if not (self._files and _is_full(error)):
                    raise
                self._files.release_reserve()
            with suppress(sqlite3.Error):
                self._empty_log()
            # Overwriting deleted data takes as much room again. The next scrub cuts it off instead.
            self._needs_scrub = True
            with self._pragma("secure_delete", "FAST", "ON"):
                return self._commit(work)

    def note_deletion(self) -> None:
        self._needs_scrub = True

    def maintain(self) -> None:
        """Scrubs deleted data from the files. Raises StoreFullError if there is no room to grow."""
        with self._in_use():
            if self._files and self._needs_scrub:
                try:
                    self._scrub()
                except sqlite3.Error as error:
                    if not _is_full(error):
                        raise
                    self._files.release_reserve()
                    self._scrub()
            if self._files:
                self._files.fill_reserve()
            self._require_room(0)

    def close(self) -> None:
        with self._lock:
            if self._files and self._needs_scrub:
                with suppress(sqlite3.Error):
                    self._scrub()
            self._connection.close()

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        with self._lock, _as_store_error():
            if self._connection.in_transaction:
                yield
                return
            self._require_files()
            yield
            self._require_files()

    def _require_files(self) -> None:
        """SQLite goes on writing to a deleted file, which would be lost with the process."""
        if self._files and not self._files.all_intact():
            self._open(self._files, former=self._connection)
            raise StoreError(f"{self._files.path} or its log was deleted or replaced")

    def _open(self, files: DatabaseFiles, former: sqlite3.Connection | None = None) -> None:
        with files.opening():
            if former and files.is_intact(files.path):
                # Only a journal is gone. A new file makes every other worker leave the old one too.
                with files.replacement() as path, closing(sqlite3.connect(path)) as copy:
                    former.backup(copy)
            files.create()
            try:
                self._connect(files.path)
            except sqlite3.Error as error:
                if not _is_full(error):
                    raise
                files.release_reserve()
                self._connect(files.path)
        if former:
            former.close()

    def _connect(self, path: Path) -> None:
        connection = sqlite3.connect(
            path, timeout=_BUSY_MS / 1000, isolation_level=None, check_same_thread=False
        )
        try:
            if not connection.execute("PRAGMA page_count").fetchone()[0]:
                connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
            connection.executescript(_PRAGMAS + self._schema)
        except sqlite3.Error:
            connection.close()
            raise
        self._connection = connection

    def _commit[T](self, work: Callable[[], T]) -> T:
        with self._connection:
            self._connection.execute("BEGIN IMMEDIATE")
            return work()

    def _require_room(self, growth: int) -> None:
        if self._files is None:
            return
        # New data is written twice: to the log, and from there to the database.
        needed = 2 * growth + _MARGIN_BYTES
        size = self._read_pragma("page_count") * self._read_pragma("page_size")
        if self._files.room(size) < needed:
            self._empty_log()
            if self._files.room(size) < needed:
                raise StoreFullError(f"the disk that holds {self._files.path} is full")

    def _scrub(self) -> None:
        """Gives free pages back to the disk, and empties the log of the pages' older versions."""
        if not self._read_pragma("auto_vacuum"):
            # A file made without it has to be written anew, once. That waits until there is room.
            with suppress(sqlite3.OperationalError):
                self._connection.executescript("PRAGMA auto_vacuum = INCREMENTAL; VACUUM")
            self._needs_scrub = not self._empty_log()
            return
        for _ in range(_SHRINK_STEPS):
            if not self._empty_log():
                return
            if not self._read_pragma("freelist_count"):
                self._needs_scrub = False
                return
            self._connection.executescript(f"PRAGMA incremental_vacuum({_SHRINK_PAGES})")

    def _empty_log(self) -> bool:
        """Returns False if another connection is in the way."""
        with self._pragma("busy_timeout", _CHECKPOINT_BUSY_MS, _BUSY_MS):
            return not self._read_pragma("wal_checkpoint(TRUNCATE)")

    def _read_pragma(self, name: str) -> int:
        return int(self._connection.execute(f"PRAGMA {name}").fetchall()[0][0])

    @contextmanager
    def _pragma(self, name: str, value: object, usual: object) -> Iterator[None]:
        self._connection.execute(f"PRAGMA {name} = {value}")
        try:
            yield
        finally:
            self._connection.execute(f"PRAGMA {name} = {usual}")


def _is_full(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", None) in _NO_ROOM


@contextmanager
def _as_store_error() -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise (StoreFullError if _is_full(error) else StoreError)(str(error)) from error
