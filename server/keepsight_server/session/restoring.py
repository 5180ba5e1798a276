"""Brings a session back from the store, as whole as what was stored allows."""

from time import perf_counter

from keepsight.storage.v1 import storage_pb2 as stored
from keepsight.v1 import tracking_pb2 as pb
from keepsight_trackers import SnapshotError, State, TargetGroup

from ..media.frames import Incoming, Size, size_message, size_of
from .saving import read_snapshot, seconds_since
from .session import Session
from .targets import Note
from .waiting import Waiting, box_of, rescaled


def restore(
    session: Session,
    saved: stored.Record,
    snapshot: bytes,
    released: bool,
    last_result: pb.FrameResult | None,
) -> "pb.Resume.ValueType":
    """Fills a new session. `released` says that the former holder saved it and let go."""
    _restore_summary(session, saved)
    state = read_snapshot(snapshot)
    if state and not _restore_group(session, state):
        state = None
    # A store that has gone back to an older save can be whole, and still behind the client.
    behind = last_result is not None and last_result.frame_id > saved.session.last_frame_id
    whole = state is not None and released and state.record == saved and not behind
    if state:
        session.timeline.restore(state, with_frames=whole)
        _restore_notes(session, state.record)
    if state and whole:
        _restore_recent_frames(session, state)
        pending = [Waiting.of(each) for each in saved.waiting]
        interrupted = any(target.catching_up for target in saved.session.targets)
        resume = pb.RESUME_FROM_SNAPSHOT if interrupted else pb.RESUME_EXACT
        answered = session.last_frame_id
    else:
        pending = _reconcile(session, saved, last_result)
        kept = state and (session.targets.group or not saved.session.targets)
        resume = pb.RESUME_FROM_SNAPSHOT if kept else pb.RESUME_FROM_BOXES
        answered = last_result.frame_id if last_result else None
    session.commands.restore(saved, pending)
    if answered is not None:
        session.last_frame_id = max(answered, session.last_frame_id or 0)
        if session.options.codec == pb.CODEC_IMAGES:  # video starts again from a keyframe
            session.next_frame_id = answered + 1
    return resume


def _restore_summary(session: Session, saved: stored.Record) -> None:
    summary = saved.session
    session.created_unix_us = summary.created_unix_us
    session.frame_count, session.skipped_count = summary.frame_count, summary.skipped_frame_count
    if summary.HasField("last_frame_id"):
        session.last_frame_id = summary.last_frame_id
        age = summary.last_frame_age_seconds + seconds_since(saved)
        session.last_arrival = perf_counter() - age
    if saved.HasField("tracked_frame_id"):
        session.targets.frame_id = saved.tracked_frame_id


def _restore_group(session: Session, state: stored.Snapshot) -> bool:
    try:
        session.targets.group = TargetGroup.restore(state.trackers)
    except SnapshotError:
        return False
    return True


def _restore_notes(session: Session, saved: stored.Record) -> None:
    targets = session.targets
    if saved.HasField("size"):
        targets.size = size_of(saved.size)
    results = targets.group.results
    for target in saved.session.targets:
        target_id = target.target_id
        if target_id in results and not target.catching_up:
            note = _note(session, saved, target, results[target_id].state)
            note.appearance = saved.appearances[target_id]
            targets.enrol(target_id, note)
        elif target.state != pb.TARGET_STATE_ENDED:
            _add_hidden(session, saved, target, size_of(saved.size))
    targets.learned = targets.new_appearance = False


def _restore_recent_frames(session: Session, state: stored.Snapshot) -> None:
    for reply in state.replies:
        session.replies.keep(reply.frame_id, reply.response)
    if state.moments:
        session.size = session.timeline.moments[-1].size
    for frame in state.frames:
        session.source.history.append(Incoming.of(frame, 0.0))


def _reconcile(
    session: Session, saved: stored.Record, last_result: pb.FrameResult | None
) -> list[Waiting]:
    """After a crash: the record says which targets there are, the newest boxes say where.

    Returns the commands that are still to be carried out.
    """
    targets = session.targets
    latest = {target.target_id: (target, size_of(saved.size)) for target in saved.session.targets}
    stale = {
        target_id
        for target_id, note in targets.notes.items()
        if saved.appearances.get(target_id) != note.appearance or note.dormant
    }
    pending = [_without_track(each, size_of(saved.size)) for each in saved.waiting]
    if last_result and _is_newer(last_result, saved):
        reported = {each.target_id: each for each in last_result.targets if not each.catching_up}
        for each in list(pending):
            if each.target_id in reported and _was_applied(each, last_result):
                pending.remove(each)
                latest[each.target_id] = reported[each.target_id], size_of(last_result.size)
                stale |= {each.target_id} if each.learns else set()
        for target_id in latest.keys() & reported.keys():
            latest[target_id] = reported[target_id], size_of(last_result.size)

    latest = {key: at for key, at in latest.items() if at[0].state != pb.TARGET_STATE_ENDED}
    for target_id in targets.notes.keys() - (latest.keys() - stale):
        targets.remove(target_id)
    restarts = [_place(session, saved, target, size) for target, size in latest.values()]
    return [Waiting(command, 0, due=True) for command in restarts if command] + pending


def _without_track(saved: stored.Waiting, size: Size) -> Waiting:
    """The command, for when the track that a late box was measured against is gone."""
    waiting = Waiting.of(saved)
    if saved.HasField("carried_box"):
        waiting.command.correct.box.CopyFrom(saved.carried_box)
        waiting.command.correct.drawn_on.CopyFrom(size_message(size))
        waiting.drawn_at = None
    elif waiting.drawn_at:
        waiting.due = False  # it has to start on its own frame, or fail
    return waiting


def _was_applied(waiting: Waiting, result: pb.FrameResult) -> bool:
    """Whether a command was carried out between the record and that later result."""
    if waiting.awaits_time and not waiting.drawn_at:
        return waiting.command.at_time_us <= result.capture_time_us
    return waiting.due or waiting.frame_id <= result.frame_id


def _is_newer(result: pb.FrameResult, saved: stored.Record) -> bool:
    if not all(size_of(result.size)):
        return False
    return not saved.HasField("tracked_frame_id") or result.frame_id > saved.tracked_frame_id


def _place(
    session: Session, saved: stored.Record, target: pb.Target, size: Size
) -> pb.Command | None:
    """Moves a target to its last box. Returns the command needed if that takes a picture."""
    targets, target_id = session.targets, target.target_id
    note = targets.notes.get(target_id)
    if note is None and target.occluded:
        _add_hidden(session, saved, target, size)
        return None
    if note is None or targets.size is None:
        add = pb.Add(box=target.box, drawn_on=size_message(size))
        return pb.Command(target_id=target_id, add=add)
    note.last_seen_frame_id, note.last_seen_time_us = _last_seen(target)
    targets.place(target_id, rescaled(box_of(target.box), size, targets.size))
    if note.state.seen or target.occluded:
        return None
    revive = pb.Correct(box=target.box, drawn_on=size_message(size))
    return pb.Command(target_id=target_id, correct=revive)


def _add_hidden(session: Session, saved: stored.Record, target: pb.Target, size: Size) -> None:
    targets = session.targets
    targets.size = targets.size or size
    targets.add_hidden(
        target.target_id,
        _note(session, saved, target, State.LOST),
        rescaled(box_of(target.box), size, targets.size),
        _details(saved, target).portrait,
        session.timeline.clock.now,
    )


def _note(session: Session, saved: stored.Record, target: pb.Target, state: State) -> Note:
    # If it has become hidden since the record was written, that was a moment ago.
    as_saved = any(
        each.target_id == target.target_id and each.occluded == target.occluded
        for each in saved.session.targets
    )
    seconds = _details(saved, target).visibility_seconds if as_saved else 0.0
    return Note(state, *_last_seen(target), session.timeline.clock.now - seconds)


def _details(saved: stored.Record, target: pb.Target) -> stored.TargetDetails:
    return saved.details.get(target.target_id, stored.TargetDetails())


def _last_seen(target: pb.Target) -> tuple[int, int | None]:
    time_us = target.last_seen_time_us if target.HasField("last_seen_time_us") else None
    return target.last_seen_frame_id, time_us
