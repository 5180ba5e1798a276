"""What the workers of one server share with each other and with their supervisor."""

import multiprocessing
import zlib

from ..telemetry.metrics import SharedMetrics
from .crashes import FramesInProgress

# Principals are counted by a hash of their names. Two that share one also share their limit.
_PRINCIPAL_BUCKETS = 1 << 14


class SharedState:
    """It can be handed to a process as that process starts. A worker writes only its own part."""

    def __init__(self, count: int) -> None:
        self.metrics = SharedMetrics(count)
        self.frames_in_progress = [FramesInProgress() for _ in range(count)]
        self._sessions = [multiprocessing.RawArray("i", _PRINCIPAL_BUCKETS) for _ in range(count)]

    def sessions_of(self, principal: str) -> list[int]:
        """The principal's open sessions on each worker."""
        bucket = _bucket(principal)
        return [counts[bucket] for counts in self._sessions]

    def count_session(self, worker: int, principal: str, change: int) -> None:
        self._sessions[worker][_bucket(principal)] += change

    def forget_sessions(self, worker: int) -> None:
        self._sessions[worker][:] = [0] * _PRINCIPAL_BUCKETS


def _bucket(principal: str) -> int:
    return zlib.crc32(principal.encode()) % _PRINCIPAL_BUCKETS
