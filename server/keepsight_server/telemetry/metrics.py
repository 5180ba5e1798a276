"""What the workers count, in memory that they share with the supervisor.

Each worker writes only its own row, so counting takes no lock and no file. The rows also tell a
worker how many sessions the others hold.
"""

import multiprocessing
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

BUCKETS = (
    *(0.00025, 0.0005, 0.001, 0.0015, 0.002, 0.003, 0.005, 0.0075, 0.01, 0.015, 0.02),
    *(0.03, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1.0, 2.5, 10.0),
)
_SUM = len(BUCKETS) + 1  # a histogram's cells: the buckets, the overflow, the sum


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    kind: Literal["counter", "gauge", "histogram"]
    help: str
    label: str = ""
    values: tuple[str, ...] = ("",)
    per_worker: bool = False

    @property
    def width(self) -> int:
        return _SUM + 1 if self.kind == "histogram" else 1


_FRAME_OUTCOMES = ("tracked", "no_targets", "skipped", "awaiting_keyframe", "failed")
_STATES = ("tracking", "partially_occluded", "occluded", "out_of_view", "lost", "dormant")
_RESUMES = ("created", "exact", "from_snapshot", "from_boxes", "at_next_keyframe")

LATENCY = Metric("frame_latency_seconds", "histogram", "From a frame's arrival to its result.")
STAGE = Metric(
    "frame_stage_seconds",
    "histogram",
    "Time that a tracked frame spent in each stage.",
    "stage",
    ("queue", "decode", "track"),
)
FRAMES = Metric("frames", "counter", "Frames answered.", "outcome", _FRAME_OUTCOMES)
COMMANDS = Metric("commands", "counter", "Commands answered.", "outcome", ("accepted", "refused"))
TARGETS = Metric("targets", "gauge", "Targets of open sessions.", "state", _STATES)
OCCLUSIONS = Metric("occlusions", "counter", "Times that a target stopped being seen.")
RECOVERIES = Metric("recoveries", "counter", "Times that a tracker found a target again.")
DETECTION_BATCHES = Metric(
    "detection_batches",
    "counter",
    "Lists of detections, one for each run of a detector.",
    "outcome",
    ("on_time", "late", "dropped", "refused"),
)
DETECTOR_TARGETS = Metric("detector_targets", "counter", "Targets that detections started.")
LEFT_OUT = Metric("detections_left_out", "counter", "New objects past the limit on targets.")
OPENS = Metric(
    "session_opens",
    "counter",
    "Attempts to create or resume a session.",
    "outcome",
    (*_RESUMES, "redirected", "not_found", "exhausted", "refused"),
)
SESSIONS = Metric("sessions_active", "gauge", "Open sessions.", per_worker=True)
STALLED = Metric("sessions_stalled", "gauge", "Sessions in the store whose frames have stopped.")
WATCHERS = Metric("watchers", "gauge", "Open Watch calls.")
WATCH_MISSED = Metric("watch_results_missed", "counter", "Results that watchers did not get.")
PICTURES = Metric("pictures", "counter", "Pictures made.", "kind", ("preview", "single"))
EVENTS_DROPPED = Metric("events_dropped", "counter", "Events lost in a long outage of the store.")
SNAPSHOTS = Metric("snapshots", "counter", "Snapshots written to the store.")
STORE_ERRORS = Metric("store_errors", "counter", "Store calls that failed.")
BUSY = Metric(
    "worker_busy_seconds", "counter", "Time with work to do; a rate of 1 is full.", per_worker=True
)
MEMORY_BUDGET = Metric(
    "worker_memory_budget_bytes", "gauge", "Memory that sessions may use.", per_worker=True
)
MEMORY_USED = Metric(
    "worker_memory_used_bytes", "gauge", "The part of the budget that is in use.", per_worker=True
)
MEMORY_HISTORY = Metric(
    "worker_memory_history_bytes", "gauge", "The part in use that can be trimmed.", per_worker=True
)
HISTORY_TRIMS = Metric("history_trims", "counter", "Times that histories were cut to the budget.")
MEMORY_REFUSALS = Metric(
    "memory_refusals", "counter", "Frames, decoders and targets refused for lack of memory."
)
RESTARTS = Metric("worker_restarts", "counter", "Workers that died and were replaced.")
READY = Metric("workers_ready", "gauge", "Workers that take new sessions.")
STORE_DOWN = Metric("store_down", "gauge", "Exported inverted, as store_up.")

EXPORTED = (
    *(LATENCY, STAGE, FRAMES, COMMANDS, TARGETS, OCCLUSIONS, RECOVERIES, OPENS, SESSIONS),
    *(SNAPSHOTS, STORE_ERRORS, BUSY, RESTARTS, READY),
    *(DETECTION_BATCHES, DETECTOR_TARGETS, LEFT_OUT),
    *(STALLED, WATCHERS, WATCH_MISSED, PICTURES, EVENTS_DROPPED),
    *(MEMORY_BUDGET, MEMORY_USED, MEMORY_HISTORY, HISTORY_TRIMS, MEMORY_REFUSALS),
)
_SERIES = [(metric, value) for metric in (*EXPORTED, STORE_DOWN) for value in metric.values]
*_STARTS, _ROW_WIDTH = accumulate((metric.width for metric, _ in _SERIES), initial=0)
_OFFSETS = dict(zip(_SERIES, _STARTS, strict=True))


class SharedMetrics:
    """Every worker's row. It can be handed to a process as that process starts."""

    def __init__(self, workers: int) -> None:
        self._rows = [multiprocessing.RawArray("d", _ROW_WIDTH) for _ in range(workers)]

    def meters(self) -> list[Meter]:
        return [Meter(memoryview(row).cast("B").cast("d")) for row in self._rows]


class Meter:
    """One worker's row. Its threads may all write: the GIL is not given up inside a `+=`."""

    def __init__(self, cells: memoryview[float]) -> None:
        self._cells = cells

    def add(self, metric: Metric, value: str = "", amount: float = 1) -> None:
        self._cells[_OFFSETS[metric, value]] += amount

    def set(self, metric: Metric, amount: float) -> None:
        self._cells[_OFFSETS[metric, ""]] = amount

    def observe(self, metric: Metric, value: str, seconds: float) -> None:
        start = _OFFSETS[metric, value]
        self._cells[start + bisect_left(BUCKETS, seconds)] += 1
        self._cells[start + _SUM] += seconds

    def get(self, metric: Metric) -> float:
        return self._cells[_OFFSETS[metric, ""]]

    def cells(self, metric: Metric, value: str) -> Iterable[float]:
        start = _OFFSETS[metric, value]
        return self._cells[start : start + metric.width]

    def clear_gauges(self) -> None:
        """For a worker that died. Counters stay, so that totals never fall."""
        for (metric, _), offset in _OFFSETS.items():
            if metric.kind == "gauge":
                self._cells[offset] = 0
