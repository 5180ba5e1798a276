"""Works out where a session stood when its worker crashed.

The record says which targets and commands there are. The last result that the client received
may be newer, and then says where the targets are and which commands have been carried out.
Detections start and retire targets without a save, so for those it also says which there are.
"""

from keepsight_trackers import Origin

from ..media.frames import Size
from .pending import CommandState, SavedCommand
from .pipeline import Progress
from .results import FrameResult, TargetResult, TargetState
from .saved import SessionRecord
from .target_record import SavedTarget

_MAX_SEQUENCE = 1 << 62  # whatever a client claims, there is room to count on


def reconcile(
    record: SessionRecord, last_result: FrameResult | None
) -> tuple[list[SavedTarget], list[SavedCommand]]:
    """Returns the targets as last known, and the commands that are still to be carried out."""
    targets = {target.result.target_id: target for target in record.targets.targets}
    commands = [_without_track(each, record.targets.size) for each in record.commands.pending]
    if last_result is None:  # with no frame to measure their age from, late detections are no use
        commands = [each for each in commands if not _are_late_detections(each)]
    if last_result and last_result.size and _is_newer(last_result, record):
        size = last_result.size
        reported = {each.target_id: each for each in last_result.targets if not each.catching_up}
        for saved in list(commands):
            target_id = saved.command.target_id
            if saved.command.detects:
                # Due ones were used on the first frame after the record, if there has been one.
                went_on = last_result.frame_id > (record.progress.last_frame_id or 0)
                if went_on and _was_applied(saved, last_result):
                    commands.remove(saved)
            elif target_id in reported and _was_applied(saved, last_result):
                commands.remove(saved)
                target = targets.setdefault(target_id, SavedTarget(reported[target_id], size))
                if saved.command.learns_appearance:
                    targets[target_id] = target._replace(appearance_id=None)
        _follow_detector(targets, last_result, size)
        for target_id in targets.keys() & reported.keys():
            targets[target_id] = _updated(targets[target_id], reported[target_id], size)
    alive = [each for each in targets.values() if each.result.state is not TargetState.ENDED]
    return alive, [_by_frame_id(each) if _are_late_detections(each) else each for each in commands]


def reconcile_progress(record: SessionRecord, last_result: FrameResult | None) -> Progress:
    """Counts the frames that were answered after the record, so that sequences go on rising."""
    answered_count = min(last_result.sequence, _MAX_SEQUENCE) if last_result else 0
    return record.progress._replace(frame_count=max(record.progress.frame_count, answered_count))


def _follow_detector(targets: dict[str, SavedTarget], result: FrameResult, size: Size) -> None:
    """Adds the targets that detections have started since the record, and drops the retired."""
    reported = {each.target_id: each for each in result.targets}
    for target_id in targets.keys() - reported.keys():
        if targets[target_id].result.origin is Origin.DETECTOR:
            del targets[target_id]
    for target_id, each in reported.items():
        if each.origin is not Origin.CALLER:
            targets.setdefault(target_id, SavedTarget(each, size))


def _are_late_detections(saved: SavedCommand) -> bool:
    return saved.command.detects and saved.drawn_at is not None


def _by_frame_id(saved: SavedCommand) -> SavedCommand:
    """Their frame's time is on a clock that the crash has set back, so it is estimated anew."""
    command = saved.command._replace(at_frame_id=saved.frame_id, at_time_us=None)
    return SavedCommand(command, CommandState.AWAITING_FRAME, saved.frame_id)


def _is_newer(result: FrameResult, record: SessionRecord) -> bool:
    if result.sequence:  # ids are no sure guide, since B-frames are answered out of their order
        return result.sequence > record.progress.frame_count
    tracked_frame_id = record.targets.frame_id
    return tracked_frame_id is None or result.frame_id > tracked_frame_id


def _without_track(saved: SavedCommand, size: Size | None) -> SavedCommand:
    """A SHIFT is measured against the track's past, which a crash loses."""
    if saved.state is not CommandState.SHIFT:
        return saved
    if saved.carried_box is None:
        return saved._replace(state=CommandState.CATCHING_UP)  # it starts on its frame, or fails
    command = saved.command._replace(box=saved.carried_box, drawn_on=size)
    return SavedCommand(command, CommandState.DUE, saved.frame_id)


def _was_applied(saved: SavedCommand, result: FrameResult) -> bool:
    """Whether a command was carried out between the record and that later result."""
    if saved.state is CommandState.AWAITING_TIME:
        return (saved.command.at_time_us or 0) <= (result.time_us or 0)
    return saved.state is CommandState.DUE or saved.frame_id <= result.frame_id


def _updated(target: SavedTarget, result: TargetResult, size: Size) -> SavedTarget:
    # If it has become hidden or seen since the record was written, that was a moment ago.
    seconds = target.visibility_seconds if result.occluded == target.result.occluded else 0.0
    return target._replace(result=result, size=size, visibility_seconds=seconds)
