"""A frame's way through a session: decoded once, tracked for every target, and answered once."""

from collections.abc import Iterable
from time import perf_counter
from typing import NamedTuple

from keepsight_trackers import Frame

from ..errors import Failure, Reason
from ..media.decoding import DecodeError
from ..media.frames import EncodedFrame, ReadyFrame, decode_failure
from ..media.source import FrameSource
from ..telemetry import metrics
from .backlog import Backlog
from .commands import Commands
from .detections import Detections
from .events import Announcer
from .frame_rate import FrameRate
from .result_cache import ResultCache
from .results import FrameOutcome, FrameResult, Held, TargetResult, Timing
from .targets import Targets
from .timeline import Timeline

# About how much memory a cached result takes, and each target in it.
_RESULT_BYTES = 512
_TARGET_RESULT_BYTES = 384


class Progress(NamedTuple):
    last_frame_id: int | None
    last_frame_age_seconds: float | None
    frame_count: int
    skipped_count: int
    frame_rate: float


class _Processed(NamedTuple):
    """What became of a frame."""

    outcome: FrameOutcome
    error: Failure | None = None
    targets: tuple[TargetResult, ...] = ()
    decode_seconds: float = 0.0
    track_seconds: float = 0.0
    left_out_count: int = 0


_NO_TARGETS = _Processed(FrameOutcome.NO_TARGETS)
_SKIPPED = _Processed(FrameOutcome.SKIPPED)
_AWAITING_KEYFRAME = _Processed(FrameOutcome.AWAITING_KEYFRAME)
_SEEN_OUTCOMES = (FrameOutcome.TRACKED, FrameOutcome.NO_TARGETS)


class FramePipeline:
    def __init__(
        self,
        source: FrameSource,
        timeline: Timeline,
        targets: Targets,
        commands: Commands,
        detections: Detections,
        announcer: Announcer,
        meter: metrics.Meter,
    ) -> None:
        self.next_frame_id = 0
        """A frame with a lower id is a resend, or is out of order."""
        self.last_decoded: ReadyFrame | None = None
        """The newest good frame, if it is video that was decoded."""
        self.rate = FrameRate()
        self._source = source
        self._timeline = timeline
        self._targets = targets
        self._commands = commands
        self._detections = detections
        self._announcer = announcer
        self._schedule = commands.schedule
        self._late_boxes = commands.late_boxes
        self._meter = meter
        self._results: ResultCache[FrameResult] = ResultCache()
        self._last_frame_id: int | None = None
        self._last_arrival: float | None = None
        self._frame_count = 0
        self._skipped_count = 0

    @property
    def memory_bytes(self) -> int:
        results = list(self._results.values())
        return sum(_RESULT_BYTES + _TARGET_RESULT_BYTES * len(each.targets) for each in results)

    @property
    def has_targets(self) -> bool:
        return self._targets.need_frames or bool(self._late_boxes.catching_up)

    @property
    def awaits_replay(self) -> bool:
        """After a resume, the sender has not yet sent its recent video again."""
        return self._last_frame_id is not None and self.next_frame_id <= self._last_frame_id

    @property
    def held(self) -> Held | None:
        count = len(self._source.held_ids)
        return Held(self.next_frame_id - 1, count) if count else None

    def handle(self, frame: EncodedFrame, backlog: Backlog) -> list[FrameResult | Held]:
        if frame.frame_id < self.next_frame_id:
            return self._answer_resend(frame)
        started = perf_counter()
        self._note_arrival(frame)
        held_before = len(self._source.held_ids)
        ready = self._source.push(frame, self._needs_pictures)
        results = self._answer_all(ready, started, backlog)
        if (held_count := len(self._source.held_ids)) > held_before:
            results.append(Held(frame.frame_id, held_count))
        self._forget_old_frames()
        return results

    def flush(self) -> list[FrameResult | Held]:
        started = perf_counter()
        return self._answer_all(self._source.flush(self._needs_pictures), started, Backlog.NOTHING)

    def sample_rate(self) -> None:
        if self._last_arrival is not None:
            self.rate.sample(self._frame_count, self._last_arrival)

    def save(self) -> Progress:
        age = None if self._last_arrival is None else perf_counter() - self._last_arrival
        counts = self._frame_count, self._skipped_count
        return Progress(self._last_frame_id, age, *counts, self.rate.per_second)

    def save_results(self) -> tuple[FrameResult, ...]:
        return tuple(self._results.values())

    def restore(self, saved: Progress, seconds_ago: float, results: Iterable[FrameResult]) -> None:
        self._last_frame_id = saved.last_frame_id
        self._frame_count, self._skipped_count = saved.frame_count, saved.skipped_count
        if saved.last_frame_id is not None:
            self._last_arrival = perf_counter() - seconds_ago - (saved.last_frame_age_seconds or 0)
        for result in results:
            self._results.keep(result.frame_id, result)

    def resume_after(self, answered_id: int, expects_replay: bool) -> None:
        """`expects_replay` lets earlier ids come again, since video restarts from a keyframe."""
        self._last_frame_id = max(answered_id, self._last_frame_id or 0)
        if not expects_replay:
            self.next_frame_id = answered_id + 1

    @property
    def _needs_pictures(self) -> bool:
        return self.has_targets or self._schedule.needs_pictures

    def _note_arrival(self, frame: EncodedFrame) -> None:
        self.next_frame_id = frame.frame_id + 1
        self._last_frame_id = max(frame.frame_id, self._last_frame_id or 0)
        if not frame.decode_only:  # a replay does not mean that the camera is alive
            self._last_arrival = frame.arrived
        if self._schedule.pending and not (frame.decode_only or frame.frame_id in self._results):
            self._schedule.on_frame_arrived(frame.frame_id)

    def _answer_resend(self, frame: EncodedFrame) -> list[FrameResult | Held]:
        if frame.decode_only or frame.frame_id in self._source.held_ids:
            return []
        if cached := self._results.get(frame.frame_id):
            return [cached]
        self._meter.add(metrics.FRAMES, FrameOutcome.FAILED)
        message = f"frame ids must rise, but {frame.frame_id} came after {self.next_frame_id - 1}"
        error = Failure(Reason.OUT_OF_ORDER, message)
        return [FrameResult(frame.frame_id, frame.time_us, FrameOutcome.FAILED, error=error)]

    def _answer_all(
        self, frames: list[ReadyFrame], started: float, backlog: Backlog
    ) -> list[FrameResult | Held]:
        # Video was decoded as it was pushed. The frames that came out share that time.
        source_seconds = (perf_counter() - started) / (len(frames) or 1)
        results: list[FrameResult | Held] = []
        for ready in frames:
            # A packet that is sent again after a resume may have its result already.
            cached = self._results.get(ready.frame.frame_id)
            results.append(cached or self._answer(ready, started, source_seconds, backlog))
        return results

    def _answer(
        self, ready: ReadyFrame, started: float, source_seconds: float, backlog: Backlog
    ) -> FrameResult:
        frame = ready.frame
        if frame.clock_jump:
            self._timeline.note_clock_jump()
        may_skip = backlog is not Backlog.NOTHING
        if not may_skip:
            self._late_boxes.run_before_frame(started - (self._last_arrival or frame.arrived))
        if self._schedule.pending and self._schedule.on_frame_ready(frame):
            may_skip = False  # a box was drawn on this very frame
        if backlog is Backlog.FRAMES and frame.detections is not None:
            may_skip = False

        processed = self._process(ready, source_seconds, may_skip)
        if processed.error or ready.awaits_keyframe:
            self._schedule.on_bad_frame()
        else:
            self.last_decoded = ready if ready.decoded else None
        if frame.batch:
            self._detections.account_for(frame.batch, used=processed.outcome in _SEEN_OUTCOMES)
        queue_seconds = started - frame.arrived
        result = FrameResult(
            frame.frame_id,
            frame.time_us,
            processed.outcome,
            self._timeline.picture_size,
            processed.targets,
            processed.error,
            Timing.of(queue_seconds, processed.decode_seconds, processed.track_seconds),
            self._commands.take_failures(),
            processed.left_out_count,
            self._frame_count + 1,
        )
        self._results.keep(frame.frame_id, result)
        if processed.outcome in _SEEN_OUTCOMES:
            self._announcer.on_result(result, self._timeline.now, self._commands.known_ids)
        self._count(processed, queue_seconds, perf_counter() - frame.arrived)
        return result

    def _process(self, ready: ReadyFrame, source_seconds: float, may_skip: bool) -> _Processed:
        """Decodes and tracks the frame, or only measures it if there is no need."""
        if ready.error:
            return _Processed(FrameOutcome.FAILED, ready.error)
        if ready.awaits_keyframe:
            return _AWAITING_KEYFRAME
        needed = self.has_targets or bool(self._schedule.due or ready.frame.detections)
        started = perf_counter()
        try:
            if may_skip or not needed:
                self._timeline.advance(ready.frame, self._source.measure(ready), skipped=needed)
                return _SKIPPED if needed else _NO_TARGETS
            picture = self._source.picture(ready, self._allowed_reduction(ready.frame))
        except DecodeError as error:
            return _Processed(FrameOutcome.FAILED, decode_failure(error))
        decoded = perf_counter()
        targets = self._track(ready.frame, picture)
        decode_seconds, track_seconds = source_seconds + decoded - started, perf_counter() - decoded
        left_out_count = self._targets.take_left_out_count()
        return _Processed(
            FrameOutcome.TRACKED, None, targets, decode_seconds, track_seconds, left_out_count
        )

    def _allowed_reduction(self, frame: EncodedFrame) -> int:
        """How many times smaller the picture may be. A new appearance is learned at full size."""
        detections = list(frame.detections or ())
        for command in (each.command for each in self._schedule.due):
            if command.detects:
                detections += command.batch.detections
            elif command.learns_appearance or not self._targets.has_tracker(command.target_id):
                return 1
        return self._targets.allowed_reduction(detections)

    def _track(self, frame: EncodedFrame, picture: Frame) -> tuple[TargetResult, ...]:
        stamp = self._timeline.advance(frame, (picture.width, picture.height))
        detections = frame.detections
        boxes, batches = self._commands.take_due()
        if boxes or batches:
            # A caller's boxes go first, or a detection would start a second target on one of them.
            self._targets.update(picture, stamp)
            self._commands.apply(boxes, picture, stamp)
            self._detections.match(batches, detections, picture, stamp)
        else:
            if detections is not None:
                self._detections.make_room(detections)
            self._targets.update(picture, stamp, detections)
        results = self._targets.report()
        self._targets.drop_ended()
        if catching_up := self._late_boxes.catching_up:
            # A target that is catching up is shown in place of its old track.
            behind = {each.target_id: each.report(stamp.size) for each in catching_up}
            results = [each for each in results if each.target_id not in behind]
            results += behind.values()
        return tuple(results)

    def _count(self, processed: _Processed, queue_seconds: float, latency_seconds: float) -> None:
        self._frame_count += 1
        self._skipped_count += processed is _SKIPPED
        self._meter.add(metrics.FRAMES, processed.outcome)
        self._meter.observe(metrics.LATENCY, "", latency_seconds)
        if processed.outcome is FrameOutcome.TRACKED:
            self._meter.observe(metrics.STAGE, "queue", queue_seconds)
            self._meter.observe(metrics.STAGE, "decode", processed.decode_seconds)
            self._meter.observe(metrics.STAGE, "track", processed.track_seconds)

    def _forget_old_frames(self) -> None:
        """Keeps the frames that a new late box may name, and those that one still needs."""
        if oldest := self._timeline.oldest:
            oldest_id = oldest.frame_id
            for catch_up in self._late_boxes.catching_up:
                oldest_id = min(oldest_id, catch_up.reached.frame_id)
            self._source.history.forget_before(oldest_id)
