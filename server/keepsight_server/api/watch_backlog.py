"""The results that wait to be written to one watcher. A slow watcher skips to the newest."""

from collections import deque
from dataclasses import dataclass
from time import monotonic

from keepsight.v1 import tracking_pb2 as pb

from ..telemetry import metrics

# A burst is kept whole: a slow watcher is one that is both this many results and this long behind.
_SLOW_COUNT = 64
_SLOW_SECONDS = 1.0
_MAX_COUNT = 1024
_MAX_BYTES = 2 << 20  # without the pictures
_MAX_PICTURES = 2


@dataclass(slots=True)
class _Waiting:
    since: float
    sequence: int
    response: bytes
    picture: bytes


class WatchBacklog:
    def __init__(self, meter: metrics.Meter) -> None:
        self.written_sequence = 0
        self._results: deque[_Waiting] = deque()
        self._with_pictures: deque[_Waiting] = deque()
        self._size_bytes = 0
        self._meter = meter

    def __bool__(self) -> bool:
        return bool(self._results)

    def put(self, sequence: int, response: bytes, picture: bytes) -> None:
        """Both are serialized WatchResponse messages, and the picture may be empty."""
        waiting = _Waiting(monotonic(), sequence, response, picture)
        if len(self._results) >= _SLOW_COUNT or self._size_bytes > _MAX_BYTES:
            self._skip_if_slow(waiting.since)
        self._results.append(waiting)
        self._size_bytes += len(response)
        if picture:
            self._with_pictures.append(waiting)
            if len(self._with_pictures) > _MAX_PICTURES:
                self._with_pictures.popleft().picture = b""

    def take(self) -> bytes:
        """The next WatchResponse. Protocol Buffers reads joined messages as one."""
        waiting = self._results.popleft()
        self._size_bytes -= len(waiting.response)
        data = waiting.response
        if waiting.picture:
            data += self._with_pictures.popleft().picture
        if (missed_count := waiting.sequence - self.written_sequence - 1) > 0:
            data += pb.WatchResponse(missed_count=missed_count).SerializeToString()
            self._meter.add(metrics.WATCH_MISSED, amount=missed_count)
        self.written_sequence = waiting.sequence
        return data

    def _skip_if_slow(self, now: float) -> None:
        is_full = len(self._results) >= _MAX_COUNT or self._size_bytes > _MAX_BYTES
        if is_full or now - self._results[0].since > _SLOW_SECONDS:
            self._results.clear()
            self._with_pictures.clear()
            self._size_bytes = 0
