"""Turns bad frames and targets that never start into the command's errors."""

from collections.abc import Iterable, Iterator

from keepsight_cli.arguments.boxes import InitialBox
from keepsight_cli.errors import CommandError, report
from keepsight_cli.output.summary import RunSummary
from keepsight_client import Outcome, Reply
from keepsight_client.sources import Source


def check_start_frames(boxes: list[InitialBox], frame_count: int | None) -> None:
    for box in boxes:
        if frame_count and box.frame >= frame_count:
            raise _starts_too_late(box, frame_count)


def checked_replies(
    replies: Iterable[Reply], source: Source, boxes: list[InitialBox]
) -> Iterator[Reply]:
    """Stop if a target cannot start. Go on past other bad frames, and fail a file at its end."""
    starts = {box.frame for box in boxes}
    first_fault, fault_count = "", 0
    for index, reply in enumerate(replies):
        fault = ""
        for refusal in reply.failed_commands:
            if refusal.target_id is not None:
                raise CommandError(f"target '{refusal.target_id}': {refusal}")
            fault = f"the detections of frame {index + 1} in the file were refused: {refusal}"
        if reply.error:
            fault = f"{source.describe(index)} cannot be read: {reply.error}"
            if index in starts and not source.live:
                raise CommandError(fault)
        if fault and source.live:
            report(fault)
        elif fault:
            first_fault, fault_count = first_fault or fault, fault_count + 1
        yield reply
    if fault_count:
        others = f"{fault_count} frames were bad" if fault_count > 1 else "only this frame was bad"
        raise CommandError(f"{first_fault} ({others}; the results of the rest are written)")


def check_every_target_started(boxes: list[InitialBox], summary: RunSummary) -> None:
    if summary.frames and summary.outcomes[Outcome.AWAITING_KEYFRAME] == summary.frames:
        raise CommandError(f"none of the {summary.frames} frames is a keyframe, or follows one")
    for box in boxes:
        if box.target not in summary.last_states:
            raise _starts_too_late(box, summary.frames)


def _starts_too_late(box: InitialBox, frame_count: int) -> CommandError:
    return CommandError(
        f"target '{box.target}' starts on frame {box.frame}, "
        f"but there are only {frame_count} frames, counted from 0"
    )
