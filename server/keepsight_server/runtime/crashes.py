"""Which frames a worker had in progress when it crashed.

A worker marks each frame in shared memory as it starts on it. When the worker dies, the
supervisor copies those marks to the store. The worker that resumes the session finds them there,
on any machine.
"""

import hashlib
import multiprocessing
import struct
from typing import NamedTuple

from ..store import Entry, Key, Store
from .compute import MAX_THREADS

NO_FRAME = -1

_SLOTS = MAX_THREADS + 1  # the event loop answers quick frames itself
_DIGEST_BYTES = 16
_SLOT = struct.Struct(f"{_DIGEST_BYTES}sQq")
_EMPTY_SLOT = bytes(_DIGEST_BYTES), 0, 0
_MARK = struct.Struct("<Qq")
# A session's crashes are stored as an entry of their own, under a name that no principal can have.
_PRINCIPAL = ""
_LEASE = "crashes"
_KEPT_SECONDS = 600
_KEPT_MARKS = 32


class FrameMark(NamedTuple):
    """Names a frame. Other work has the size NO_FRAME, and the id of the frame before it."""

    frame_id: int
    size: int


def session_digest(key: Key, created_unix_us: int) -> bytes:
    """Names one life of a session, so that a new one of the same id starts with no blame."""
    text = ascii((*key, created_unix_us))
    return hashlib.blake2b(text.encode(), digest_size=_DIGEST_BYTES).digest()


class FramesInProgress:
    """One worker's marks, with a slot for each thread that is at work."""

    def __init__(self) -> None:
        self._memory = multiprocessing.RawArray("B", _SLOTS * _SLOT.size)
        self._free = [index * _SLOT.size for index in range(_SLOTS)]

    def claim_slot(self) -> int:
        return self._free.pop()

    def note(self, slot: int, digest: bytes, frame_id: int, size: int) -> None:
        _SLOT.pack_into(self._memory, slot, digest, frame_id, size)

    def release_slot(self, slot: int) -> None:
        _SLOT.pack_into(self._memory, slot, *_EMPTY_SLOT)
        self._free.append(slot)

    def take_marks(self) -> dict[bytes, FrameMark]:
        """Returns and clears what a dead worker left, by session digest."""
        slots = list(_SLOT.iter_unpack(self._memory))
        self._memory[:] = bytes(len(self._memory))
        return {slot[0]: FrameMark(*slot[1:]) for slot in slots if slot != _EMPTY_SLOT}


def read_crashes(store: Store, digest: bytes) -> list[FrameMark]:
    entry = store.read(Key(_PRINCIPAL, digest.hex()))
    return [FrameMark(*mark) for mark in _MARK.iter_unpack(entry.record if entry else b"")]


def record_crash(store: Store, digest: bytes, mark: FrameMark) -> None:
    marks = [*read_crashes(store, digest), mark][-_KEPT_MARKS:]
    entry = Entry(_LEASE, True, b"".join(_MARK.pack(*each) for each in marks))
    store.write(Key(_PRINCIPAL, digest.hex()), _LEASE, entry, None, _KEPT_SECONDS)
