"""One camera: each frame is decoded once, tracked for every target, and answered once."""

import time
import weakref
from collections.abc import Callable, Sequence
from time import perf_counter

from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import Frame

from ..errors import Refusal
from ..media.decoding import DecodeError
from ..media.frames import Incoming, Size
from ..media.history import History
from ..media.source import Source
from ..media.stills import Stills
from ..media.video import Video
from ..settings import Settings
from ..telemetry import metrics
from .commands import Commands
from .options import new_group
from .recent import Recent
from .targets import Targets
from .timeline import Timeline

Request = Incoming | pb.Command | pb.Flush | Refusal
"""A Refusal stands for a message that made no sense, so that its answer keeps its place."""
Reply = bytes | pb.CommandResult
"""A serialized TrackResponse, or a command's result, which waits until the session is saved."""

_VIDEO_CODECS = {pb.CODEC_H264: "h264", pb.CODEC_H265: "h265"}
_OWN_BYTES = 64 << 10
_MAX_MICROSECONDS = 2**32 - 1
_MAX_FRAME_ID = 2**64 - 1


class Session:
    """One thread at a time may use it."""

    def __init__(
        self, session_id: str, options: pb.SessionSettings, settings: Settings, meter: metrics.Meter
    ) -> None:
        self.session_id = session_id
        self.options = options
        self.keeps_latest = options.overload_policy == pb.OVERLOAD_POLICY_KEEP_LATEST
        # A cycle of references would keep a closed session's frames in memory.
        session: Session = weakref.proxy(self)

        def reserve(extra_bytes: int) -> bool:
            return session.reserve_memory(extra_bytes)

        self.source = _source(options, History(settings.history_megabytes << 20), reserve)
        self.timeline = Timeline(settings.history_seconds)
        self.targets = Targets(new_group(options), options.lost_timeout_seconds, meter)
        self.commands = Commands(
            self.targets, self.source, self.timeline, settings.max_targets, meter, reserve
        )
        self.replies: Recent[bytes] = Recent()
        self.next_frame_id = 0
        """A frame with a lower id is a resend or out of order."""
        self.last_frame_id: int | None = None
        self.last_arrival: float | None = None
        self.size: Size | None = None
        self.created_unix_us = time.time_ns() // 1000
        self.frame_count = 0
        self.skipped_count = 0
        self.before_frame: Callable[[Incoming], None] = lambda _: None
        """Called with each frame before its bytes are read."""
        self.reserve_memory: Callable[[int], bool] = lambda _: True
        """Asked for the extra bytes before a decoder or a target is made. False refuses them."""
        self._meter = meter
        self._started = 0.0

    @property
    def history_bytes(self) -> int:
        """The part of `memory_bytes` that `trim_history` can give back. Any thread may read it."""
        return self.source.history.size_bytes

    def memory_bytes(self) -> int:
        """An estimate of all that the session holds. Any thread may ask."""
        replies = sum(map(len, list(self.replies.values())))
        parts = (self.source, self.targets.group, self.commands)
        return _OWN_BYTES + self.history_bytes + replies + sum(each.memory_bytes for each in parts)

    def trim_history(self, max_bytes: int) -> None:
        """Drops the oldest frames, which shortens the reach of late commands."""
        self.source.history.trim(max_bytes)

    @property
    def catching_up(self) -> bool:
        """Whether `catch_up` has work to do."""
        return self.commands.late.can_go_on

    def catch_up(self) -> None:
        """Brings late boxes a little nearer to the present. For when no request is waiting."""
        self.commands.late.while_idle()

    def is_quick(self, request: Request) -> bool:
        """Whether handling this takes less time than handing it to another thread."""
        idle = not (self._tracking or self.commands.waiting)
        return idle and isinstance(request, Incoming) and self.source.is_quick(request)

    def handle(self, requests: Sequence[Request]) -> list[Reply]:
        """Handles requests in order. Of several frames, only the newest need be tracked."""
        newest = next((each for each in reversed(requests) if isinstance(each, Incoming)), None)
        replies: list[Reply] = []
        for request in requests:
            self._started = perf_counter()
            if isinstance(request, Incoming):
                replies += self._receive(request, overtaken=request is not newest)
            elif isinstance(request, pb.Command):
                next_frame_id = min(self.next_frame_id, _MAX_FRAME_ID)
                replies.append(self.commands.handle(request, next_frame_id, self.size))
            elif isinstance(request, pb.Flush):
                replies += [self._answer(frame, False) for frame in self.source.flush(self._wanted)]
            else:
                replies.append(pb.TrackResponse(error=request.to_message()).SerializeToString())
        return replies

    @property
    def _tracking(self) -> bool:
        return bool(self.targets.notes or self.commands.late.queue)

    @property
    def _wanted(self) -> bool:
        """Whether pictures have to be decoded."""
        waiting = self.commands.waiting
        return self._tracking or any(each.due or each.bound or each.awaits_time for each in waiting)

    def _receive(self, frame: Incoming, overtaken: bool) -> list[bytes]:
        self.before_frame(frame)
        if frame.frame_id < self.next_frame_id:
            return self._answer_again(frame)
        self.next_frame_id = frame.frame_id + 1
        self.last_frame_id = max(frame.frame_id, self.last_frame_id or 0)
        self.last_arrival = frame.arrived
        if self.commands.waiting and not (frame.decode_only or frame.frame_id in self.replies):
            self.commands.bind(frame.frame_id)
        held_before = len(self.source.held)
        ready = self.source.push(frame, self._wanted)
        replies = [self._answer(each, overtaken and self.keeps_latest) for each in ready]
        if len(self.source.held) > held_before:
            held = pb.Held(frame_id=frame.frame_id, frame_count=len(self.source.held))
            replies.append(pb.TrackResponse(held=held).SerializeToString())
        if self.timeline.moments:
            self._forget_old_frames()
        return replies

    def _forget_old_frames(self) -> None:
        oldest_id = self.timeline.moments[0].frame_id
        for catch_up in self.commands.late.queue:
            oldest_id = min(oldest_id, catch_up.reached.frame_id)
        self.source.history.forget_before(oldest_id)

    def _answer_again(self, frame: Incoming) -> list[bytes]:
        if frame.decode_only or frame.frame_id in self.source.held:
            return []
        if frame.frame_id in self.replies:
            return [self.replies[frame.frame_id]]
        message = f"frame ids must rise, but {frame.frame_id} came after {self.next_frame_id - 1}"
        result = pb.FrameResult(
            frame_id=frame.frame_id,
            capture_time_us=frame.time_us,
            outcome=pb.FRAME_OUTCOME_FAILED,
            error=Refusal(pb.ERROR_REASON_OUT_OF_ORDER, message).to_message(),
        )
        self._meter.add(metrics.FRAMES, "failed")
        return [pb.TrackResponse(frame_result=result).SerializeToString()]

    def _answer(self, frame: Incoming, overtaken: bool) -> bytes:
        reply = self.replies.get(frame.frame_id)  # a packet resent after a resume has one
        if reply is None:
            reply = self._first_answer(frame, overtaken)
            self.replies.keep(frame.frame_id, reply)
        frame.picture = None
        return reply

    def _first_answer(self, frame: Incoming, overtaken: bool) -> bytes:
        response = pb.TrackResponse()
        result = response.frame_result
        result.frame_id = frame.frame_id
        if frame.time_us is not None:
            result.capture_time_us = frame.time_us
        if frame.clock_jump:
            self.timeline.clock.restart()
        result.timing.queue_us = _microseconds(self._started - frame.arrived)
        outcome = result.outcome = self._process(frame, overtaken, result)
        if frame.error:
            result.error.CopyFrom(frame.error)
        if frame.error or frame.awaits_keyframe:
            self.commands.miss()
        if self.commands.failures:
            result.failed_commands.extend(self.commands.failures)
            self.commands.failures.clear()
        if self.size:
            result.size.width, result.size.height = self.size
        self.frame_count += 1
        self._meter.add(metrics.FRAMES, metrics.OUTCOME_LABELS[outcome])
        self._meter.observe(metrics.LATENCY, "", perf_counter() - frame.arrived)
        return response.SerializeToString()

    def _process(
        self, frame: Incoming, overtaken: bool, result: pb.FrameResult
    ) -> "pb.FrameOutcome.ValueType":
        if not overtaken:
            self.commands.late.before_frame(self._started - (self.last_arrival or frame.arrived))
        waiting = self.commands.waiting
        commanded = bool(waiting) and self.commands.reach(frame)
        if frame.error:
            return pb.FRAME_OUTCOME_FAILED
        if frame.awaits_keyframe:
            return pb.FRAME_OUTCOME_AWAITING_KEYFRAME
        needed = self._tracking or any(each.due for each in waiting)
        started = perf_counter()
        try:
            if not needed or (overtaken and not commanded):
                self.size = self.source.measure(frame)
                self.timeline.advance(frame, self.size, skipped=needed)
                self.skipped_count += needed
                return pb.FRAME_OUTCOME_SKIPPED if needed else pb.FRAME_OUTCOME_NO_TARGETS
            picture = self.source.picture(frame, self._reduction())
        except DecodeError as error:
            frame.fail(error)
            return pb.FRAME_OUTCOME_FAILED
        frame.decode_seconds += perf_counter() - started
        self._track(frame, picture, result)
        return pb.FRAME_OUTCOME_TRACKED

    def _reduction(self) -> int:
        """A new appearance is learned at full size."""
        for each in self.commands.waiting:
            if each.due and (each.learns or each.target_id not in self.targets.group):
                return 1
        return self.targets.group.allowed_reduction()

    def _track(self, frame: Incoming, picture: Frame, result: pb.FrameResult) -> None:
        started = perf_counter()
        self.size = picture.width, picture.height
        moment = self.timeline.advance(frame, self.size, skipped=False)
        results = self.targets.update(picture, moment)
        late = self.commands.late
        if self.commands.waiting or late.offsets:
            self.commands.apply(picture, moment, results)
        track_seconds = perf_counter() - started
        behind = {each.waiting.target_id: each.report(self.size) for each in late.queue}
        self.targets.report(results, result.targets, leave_out=behind)
        if behind:
            result.targets.extend(behind.values())
        self.targets.remove_ended(results)
        result.timing.decode_us = _microseconds(frame.decode_seconds)
        result.timing.track_us = _microseconds(track_seconds)
        self._meter.observe(metrics.STAGE, "queue", self._started - frame.arrived)
        self._meter.observe(metrics.STAGE, "decode", frame.decode_seconds)
        self._meter.observe(metrics.STAGE, "track", track_seconds)


def _source(
    options: pb.SessionSettings, history: History, reserve_memory: Callable[[int], bool]
) -> Source:
    quarter_turns = options.rotation_degrees // 90
    if options.codec in _VIDEO_CODECS:
        return Video(history, quarter_turns, _VIDEO_CODECS[options.codec], reserve_memory)
    return Stills(history, quarter_turns)


def _microseconds(seconds: float) -> int:
    return min(int(seconds * 1e6), _MAX_MICROSECONDS)
