"""One camera: the only class here that the rest of the server calls."""

from ..media.frames import EncodedFrame
from ..media.pictures import FrameExcerpt
from ..media.source import FrameSource, ReserveMemory
from ..media.stills import StillSource
from ..media.video import VideoSource
from ..settings import Settings
from ..telemetry import metrics
from .backlog import Backlog
from .clock import now_unix_us, seconds_since
from .commands import Commands
from .detections import Detections
from .events import Announcer
from .options import Codec, SessionOptions
from .pending import Command, CommandState, SavedCommand
from .pictures import Pictures
from .pipeline import FramePipeline
from .recovery import reconcile, reconcile_progress
from .results import CommandResult, FrameResult, Held, Resume
from .saved import SessionRecord, SessionSnapshot
from .targets import Targets
from .timeline import Timeline

_OWN_BYTES = 64 << 10
_MAX_FRAME_ID = 2**64 - 1


class Session:
    """One thread at a time may use it, except where a method says otherwise."""

    def __init__(
        self,
        session_id: str,
        options: SessionOptions,
        settings: Settings,
        meter: metrics.Meter,
        reserve_memory: ReserveMemory,
    ) -> None:
        """Raises a Refusal for an unknown tracker or a bad parameter."""
        self.session_id = session_id
        self.options = options
        self.created_unix_us = now_unix_us()
        source = self._source = _new_source(options, settings, reserve_memory)
        timeline = self._timeline = Timeline(settings.history_seconds)
        targets = self._targets = Targets(options, meter)
        announcer = self.announcer = Announcer(meter)
        commands = self._commands = Commands(
            targets, source, timeline, announcer, settings.max_targets, meter, reserve_memory
        )
        detections = Detections(targets, commands, source, timeline, meter, reserve_memory)
        self._pipeline = FramePipeline(
            source, timeline, targets, commands, detections, announcer, meter
        )
        self._pictures = Pictures(source, timeline, options.quarter_turns)
        self._least_stall_timeout = settings.stall_timeout

    # Frames and commands.

    def handle_frame(
        self, frame: EncodedFrame, backlog: Backlog = Backlog.NOTHING
    ) -> list[FrameResult | Held]:
        """Returns the results that are now ready. With B-frames they are those of other frames."""
        return self._pipeline.handle(
            frame, backlog if self.options.keeps_latest else Backlog.NOTHING
        )

    def handle_command(self, command: Command) -> CommandResult:
        return self._commands.handle(command, self._next_frame_id)

    def handle_control(self, command: Command, checksum: int) -> CommandResult:
        """For a command from another call. Its request id and checksum make a retry harmless."""
        return self._commands.handle_control(command, checksum, self._next_frame_id)

    def flush(self) -> list[FrameResult | Held]:
        """Answers the frames that wait for later video packets."""
        return self._pipeline.flush()

    @property
    def held(self) -> Held | None:
        """The frames that `flush` would answer, if there are any."""
        return self._pipeline.held

    @property
    def has_targets(self) -> bool:
        return self._pipeline.has_targets

    def is_quick(self, frame: EncodedFrame) -> bool:
        """Whether handling this frame takes less time than handing it to another thread."""
        busy = self._pipeline.has_targets or self._commands.schedule.pending or frame.detections
        return not busy and self._source.is_quick(frame)

    @property
    def can_catch_up(self) -> bool:
        return self._commands.late_boxes.has_idle_work

    def catch_up(self) -> None:
        """Brings late boxes a little nearer to the present. For when no request is waiting."""
        self._commands.late_boxes.run_while_idle()

    def close(self) -> None:
        """Drops the targets, which also takes them out of the metrics."""
        self._targets.clear()

    # For those who look on.

    def recent_results(self) -> tuple[FrameResult, ...]:
        """Oldest first. Any thread may ask."""
        return self._pipeline.save_results()

    def excerpt(self, frame_id: int | None = None, allow_older: bool = False) -> FrameExcerpt:
        """What a recent frame's picture can be made from. Raises a Refusal."""
        return self._pictures.excerpt(frame_id, allow_older, self._pipeline.last_decoded)

    def sample_rate(self) -> None:
        """To be called about once a second."""
        self._pipeline.sample_rate()

    @property
    def awaits_replay(self) -> bool:
        return self._pipeline.awaits_replay

    @property
    def frame_count(self) -> int:
        return self._pipeline.save().frame_count

    @property
    def seconds_until_stall(self) -> float:
        """It is negative once the session has stalled. Any thread may read it."""
        idle_seconds = self._pipeline.save().last_frame_age_seconds
        if idle_seconds is None:
            idle_seconds = seconds_since(self.created_unix_us)
        return self._stall_timeout - idle_seconds

    # Memory.

    @property
    def history_bytes(self) -> int:
        """The part of `memory_bytes` that `trim_history` can give back. Any thread may read it."""
        return self._source.history.size_bytes

    def memory_bytes(self) -> int:
        """An estimate of all that the session holds. Any thread may ask."""
        parts = (self._source, self._targets, self._commands, self._pipeline, self.announcer)
        return _OWN_BYTES + self.history_bytes + sum(each.memory_bytes for each in parts)

    def trim_history(self, max_bytes: int) -> None:
        """Drops the oldest frames, which shortens the reach of late commands."""
        self._source.history.trim(max_bytes)

    # Saving and restoring.

    def needs_snapshot(self, last_is_old: bool) -> bool:
        """A new appearance cannot wait for the next regular snapshot. Other learning can."""
        return self._targets.has_new_appearance or (last_is_old and self._targets.has_changed)

    def record(self) -> SessionRecord:
        return SessionRecord(
            self.session_id,
            self.options,
            self.created_unix_us,
            now_unix_us(),
            self._pipeline.save(),
            self._targets.save(self._timeline.now, self._commands.late_boxes.save_target()),
            self._commands.save(),
            self.announcer.save(),
            self._stall_timeout,
        )

    def snapshot(self, final: bool) -> SessionSnapshot:
        """`final` says that the session stops here, so that it can be resumed exactly."""
        record, trackers, timeline = self.record(), self._targets.snapshot(), self._timeline.save()
        if not final:
            return SessionSnapshot(record, trackers, timeline.clock_only())
        results, frames = self._pipeline.save_results(), tuple(self._source.save())
        return SessionSnapshot(record, trackers, timeline, results, frames)

    def restore(
        self,
        record: SessionRecord,
        snapshot: SessionSnapshot | None,
        released: bool,
        last_result: FrameResult | None,
    ) -> Resume:
        """Fills a new session, as whole as what was stored allows.

        `released` says that the former holder saved the session and let go of it. `last_result` is
        the newest result that the client received.
        """
        self.created_unix_us = record.created_unix_us
        self.announcer.restore(record.announced)
        is_slow = record.stall_timeout_seconds > self._least_stall_timeout
        self._pipeline.rate.restore(record.progress.frame_rate, is_trusted=is_slow)
        if snapshot and not self._targets.restore(
            snapshot.record.targets, snapshot.trackers, snapshot.timeline.seconds
        ):
            snapshot = None
        # A store that has gone back to an older save can be consistent, and behind the client.
        behind = last_result and last_result.frame_id > (record.progress.last_frame_id or 0)
        if snapshot and released and snapshot.record == record and not behind:
            return self._restore_exactly(snapshot)
        return self._recover(record, snapshot, last_result)

    @property
    def _next_frame_id(self) -> int:
        return min(self._pipeline.next_frame_id, _MAX_FRAME_ID)

    @property
    def _stall_timeout(self) -> float:
        return self._pipeline.rate.stall_timeout(self._least_stall_timeout)

    def _restore_exactly(self, snapshot: SessionSnapshot) -> Resume:
        record = snapshot.record
        self._timeline.restore(snapshot.timeline)
        self._source.restore(snapshot.frames)
        self._commands.restore(record.commands)
        self._restore_pipeline(record, snapshot.results, record.progress.last_frame_id)
        interrupted = any(target.result.catching_up for target in record.targets.targets)
        return Resume.FROM_SNAPSHOT if interrupted else Resume.EXACT

    def _recover(
        self,
        record: SessionRecord,
        snapshot: SessionSnapshot | None,
        last_result: FrameResult | None,
    ) -> Resume:
        if snapshot:
            self._timeline.restore(snapshot.timeline.clock_only())
        if last_result and last_result.size:
            self._timeline.note_crash(last_result.frame_id, last_result.time_us, last_result.size)
        latest, pending = reconcile(record, last_result)
        restarts = self._targets.recover(latest, record.targets.frame_id, self._timeline.now)
        due = [SavedCommand(command, CommandState.DUE) for command in restarts]
        self._commands.restore(record.commands._replace(pending=(*due, *pending)))
        record = record._replace(progress=reconcile_progress(record, last_result))
        self._restore_pipeline(record, (), last_result.frame_id if last_result else None)
        kept_a_tracker = any(map(self._targets.has_tracker, self._targets.ids))
        from_snapshot = snapshot and (kept_a_tracker or not record.targets.targets)
        return Resume.FROM_SNAPSHOT if from_snapshot else Resume.FROM_BOXES

    def _restore_pipeline(
        self, record: SessionRecord, results: tuple[FrameResult, ...], answered_id: int | None
    ) -> None:
        self._pipeline.restore(record.progress, seconds_since(record.saved_unix_us), results)
        if answered_id is not None:
            is_video = self.options.codec is not Codec.IMAGES
            self._pipeline.resume_after(answered_id, expects_replay=is_video)


def _new_source(
    options: SessionOptions, settings: Settings, reserve_memory: ReserveMemory
) -> FrameSource:
    history_bytes = settings.history_megabytes << 20
    if options.codec is Codec.IMAGES:
        return StillSource(history_bytes, options.quarter_turns)
    return VideoSource(history_bytes, options.quarter_turns, options.codec, reserve_memory)
