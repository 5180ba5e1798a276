"""Works out where a session stood when its worker crashed.

The record says which targets and commands there are. The last result that the client received
may be newer, and then says where the targets are and which commands have been carried out.
"""

from ..media.frames import Size
from .pending import CommandState, SavedCommand
from .results import FrameResult, TargetResult, TargetState
from .saved import SessionRecord
from .target_record import SavedTarget


def reconcile(
    record: SessionRecord, last_result: FrameResult | None
) -> tuple[list[SavedTarget], list[SavedCommand]]:
    """Returns the targets as last known, and the commands that are still to be carried out."""
    targets = {target.result.target_id: target for target in record.targets.targets}
    commands = [_without_track(each, record.targets.size) for each in record.commands.pending]
    if last_result and last_result.size and _is_newer(last_result, record):
        size = last_result.size
        reported = {each.target_id: each for each in last_result.targets if not each.catching_up}
        for saved in list(commands):
            target_id = saved.command.target_id
            if target_id in reported and _was_applied(saved, last_result):
                commands.remove(saved)
                target = targets.setdefault(target_id, SavedTarget(reported[target_id], size))
                if saved.command.learns_appearance:
                    targets[target_id] = target._replace(appearance_id=None)
        for target_id in targets.keys() & reported.keys():
            targets[target_id] = _updated(targets[target_id], reported[target_id], size)
    alive = [each for each in targets.values() if each.result.state is not TargetState.ENDED]
    return alive, commands


def _is_newer(result: FrameResult, record: SessionRecord) -> bool:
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
