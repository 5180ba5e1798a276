"""Brings a session back from the store, as whole as what was stored allows."""

from contextlib import suppress
from time import perf_counter

from keepsight.storage.v1 import storage_pb2 as stored
from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import InvalidBoxError, Result, SnapshotError, State, TargetGroup

from .frames import Incoming, Size, size_message, size_of
from .saving import read_snapshot, seconds_since
from .session import Session
from .targets import Note
from .timeline import Moment
from .waiting import Waiting, box_of, rescaled


def restore(
    session: Session,
    saved: stored.Record,
    snapshot: bytes,
    released: bool,
    last_result: pb.FrameResult | None,
) -> "pb.Resume.ValueType":
    """Fills a new session. `released` says that the former holder saved it and let go."""
    _restore_record(session, saved)
    state = _restore_trackers(session, snapshot)
    if state and released and state.record == saved:
        _restore_recent_frames(session, state)
        resume = pb.RESUME_EXACT
        answered = session.last_frame_id
    else:
        _catch_up(session, saved, last_result)
        kept = state and (session.targets.group or not saved.session.targets)
        resume = pb.RESUME_FROM_SNAPSHOT if kept else pb.RESUME_FROM_BOXES
        answered = last_result.frame_id if last_result else None
    if answered is not None:
        session.last_frame_id = max(answered, session.last_frame_id or 0)
        if session.options.codec == pb.CODEC_IMAGES:  # video starts again from a keyframe
            session.next_frame_id = answered + 1
    if session.last_frame_id is not None:
        oldest = min((moment.frame_id for moment in session.timeline.moments), default=0)
        session.commands.resumed_at = range(oldest, session.last_frame_id + 1), session.timeline.now
    return resume


def _restore_record(session: Session, saved: stored.Record) -> None:
    summary = saved.session
    session.created_unix_us = summary.created_unix_us
    session.frame_count, session.skipped_count = summary.frame_count, summary.skipped_frame_count
    if summary.HasField("last_frame_id"):
        session.last_frame_id = summary.last_frame_id
        age = summary.last_frame_age_seconds + seconds_since(saved)
        session.last_arrival = perf_counter() - age
    if saved.HasField("tracked_frame_id"):
        session.targets.frame_id = saved.tracked_frame_id
    session.commands.last_id = saved.last_command_id
    session.commands.waiting = [Waiting.of(waiting) for waiting in saved.waiting]
    for result in saved.command_results:
        session.commands.results.keep(result.command_id, result)


def _restore_trackers(session: Session, snapshot: bytes) -> stored.Snapshot | None:
    state = read_snapshot(snapshot)
    if state is None:
        return None
    targets = session.targets
    try:
        targets.group = TargetGroup.restore(state.trackers)
    except SnapshotError:
        return None
    if state.record.HasField("size"):
        targets.size = size_of(state.record.size)
    session.timeline.now, session.timeline.interval = state.seconds, state.interval_seconds
    results = targets.group.results
    for target in state.record.session.targets:
        if result := results.get(target.target_id):
            appearance = state.record.appearances[target.target_id]
            targets.enrol(target.target_id, Note(result.state, *_last_seen(target), appearance))
        else:
            _keep_dormant(session, target, size_of(state.record.size))
    targets.learned = targets.new_appearance = False
    return state


def _restore_recent_frames(session: Session, state: stored.Snapshot) -> None:
    for reply in state.replies:
        session.replies.keep(reply.frame_id, reply.response)
    session.timeline.moments.extend(map(Moment.of, state.moments))
    if state.moments:
        session.size = session.timeline.moments[-1].size
    if state.HasField("last_time_us"):
        session.timeline.last_time_us = state.last_time_us
    for frame in state.frames:
        session.source.history.append(Incoming.of(frame, 0.0))


def _catch_up(session: Session, saved: stored.Record, last_result: pb.FrameResult | None) -> None:
    """After a crash: the record says which targets there are, the newest boxes say where."""
    latest = {target.target_id: (target, size_of(saved.size)) for target in saved.session.targets}
    stale = {
        target_id
        for target_id, note in session.targets.notes.items()
        if saved.appearances.get(target_id) != note.appearance
        or target_id in session.targets.dormant
    }
    waiting = session.commands.waiting
    if last_result and _is_newer(last_result, saved):
        reported = {target.target_id: target for target in last_result.targets}
        for each in list(waiting):
            target_id = each.command.target_id
            if target_id in reported and (each.due or each.frame_id <= last_result.frame_id):
                waiting.remove(each)  # it was applied after the record was written
                latest.setdefault(target_id, (reported[target_id], size_of(last_result.size)))
                stale |= {target_id} if each.learns else set()
        for target_id in latest.keys() & reported.keys():
            latest[target_id] = reported[target_id], size_of(last_result.size)
    for each in waiting:
        each.drawn_at = None  # the trackers' clock has gone back to the snapshot

    latest = {key: at for key, at in latest.items() if at[0].state != pb.TARGET_STATE_ENDED}
    for target_id in session.targets.notes.keys() - (latest.keys() - stale):
        session.targets.remove(target_id)
    restarts = [_place(session, target, size) for target, size in latest.values()]
    waiting[:0] = [Waiting(command, 0, due=True) for command in restarts if command]


def _is_newer(result: pb.FrameResult, saved: stored.Record) -> bool:
    if not all(size_of(result.size)):
        return False
    return not saved.HasField("tracked_frame_id") or result.frame_id > saved.tracked_frame_id


def _place(session: Session, target: pb.Target, size: Size) -> pb.Command | None:
    """Moves a target to its last box. Returns the command needed if that takes a picture."""
    targets, target_id = session.targets, target.target_id
    note = targets.notes.get(target_id)
    if note is None and target.occluded:
        _keep_dormant(session, target, size)
        return None
    if note is None or targets.size is None:
        add = pb.Add(box=target.box, drawn_on=size_message(size))
        return pb.Command(target_id=target_id, add=add)
    note.last_seen_frame_id, note.last_seen_time_us = _last_seen(target)
    with suppress(InvalidBoxError):  # the snapshot's own box is better than none
        targets.group.place(target_id, rescaled(box_of(target.box), size, targets.size))
    if note.state.seen or target.occluded:
        return None
    revive = pb.Correct(box=target.box, drawn_on=size_message(size))
    return pb.Command(target_id=target_id, correct=revive)


def _keep_dormant(session: Session, target: pb.Target, size: Size) -> None:
    """Starting a hidden target from its box would learn whatever hides it, and call that found."""
    targets = session.targets
    targets.size = targets.size or size
    state = State.OUT_OF_VIEW if target.state == pb.TARGET_STATE_OUT_OF_VIEW else State.LOST
    box = rescaled(box_of(target.box), size, targets.size)
    targets.dormant[target.target_id] = Result(box, 0.0, state, session.timeline.now)
    targets.enrol(target.target_id, Note(state, *_last_seen(target)))


def _last_seen(target: pb.Target) -> tuple[int, int | None]:
    time_us = target.last_seen_time_us if target.HasField("last_seen_time_us") else None
    return target.last_seen_frame_id, time_us
