"""Keeps accepted commands, in case the server comes back from a store that has lost them."""

from collections.abc import Collection
from typing import NamedTuple

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.errors import CommandLostError

# A store loses its newest commands, so the oldest ones make way.
_MAX_COMMANDS = 4096
# "relearn" is a correction that forgets the target's appearance.
_KINDS = ("add", "relearn", "correct", "pin", "remove")
# No more lists of detections than this can wait on the server.
_MAX_DETECTION_LISTS = 64


class _AcceptedCommand(NamedTuple):
    command: pb.Command
    frame_id: int
    """The first frame whose reply can show the command's effect."""


class Recovery(NamedTuple):
    """What became of the commands that the store has lost."""

    commands: list[pb.Command]
    """What to send in their place, in order."""
    errors: list[CommandLostError]
    """One for each that still matters and cannot be sent again."""


class CommandLog:
    """Each target's latest accepted command of each kind, which is all that a recovery needs."""

    def __init__(self) -> None:
        self.unreported_errors: list[CommandLostError] = []
        """The losses that the next reply has to report."""
        self._accepted: dict[tuple[str, str], _AcceptedCommand] = {}
        self._resent_ids: set[int] = set()

    def add(self, command: pb.Command, next_frame_id: int) -> None:
        """Keep an accepted command, which was sent just before the frame `next_frame_id`."""
        kind = _kind(command)
        # Detections name no target, so they take turns in a fixed number of places.
        name = command.target_id or str(command.command_id % _MAX_DETECTION_LISTS)
        for replaced in _KINDS if kind == "remove" else (kind,):
            self._accepted.pop((name, replaced), None)
        frame_id = max(command.at_frame_id, next_frame_id)
        self._accepted[name, kind] = _AcceptedCommand(command, frame_id)
        if len(self._accepted) > _MAX_COMMANDS:
            del self._accepted[next(iter(self._accepted))]

    def discard(self, command_id: int) -> None:
        """Drop a command that has failed after all, so that it is never sent again."""
        for key, accepted in self._accepted.items():
            if accepted.command.command_id == command_id:
                del self._accepted[key]
                return

    def recover(
        self, opened: pb.Opened, last_result: pb.FrameResult | None, unanswered: Collection[int]
    ) -> Recovery:
        """Work out how to make up for the commands that a resumed session does not know.

        `last_result` is the newest one with targets, and `unanswered` has the ids of the frames
        that are about to be resent.
        """
        result = last_result or pb.FrameResult()
        reported = {target.target_id: target for target in result.targets}
        on_server = {target.target_id for target in opened.targets}
        recovery = Recovery([], [])
        for (target_id, kind), accepted in list(self._accepted.items()):
            command = accepted.command
            if command.command_id <= opened.last_command_id:
                continue
            target = reported.get(target_id)
            if kind == "remove":
                if target_id in on_server:
                    on_server.remove(target_id)
                    recovery.commands.append(command)
            elif kind == "pin":
                if target_id in on_server:
                    recovery.commands.append(command)
            elif kind == "detect":
                # Those that have been used live on in the last result, as a frame's own do.
                if _is_still_waiting(accepted, last_result, unanswered):
                    recovery.commands.append(_for_its_own_frame(accepted, unanswered))
            elif _is_still_waiting(accepted, last_result, unanswered):
                recovery.commands.append(_for_its_own_frame(accepted, unanswered))
                on_server.add(target_id)
            elif target is not None and not target.occluded:
                exists = target_id in on_server
                recovery.commands.append(_with_last_box(command, target, result.size, exists))
                on_server.add(target_id)
            else:
                # There is no box to send. A later resume must not take the command up again.
                del self._accepted[target_id, kind]
                if target is not None and _is_a_loss(kind, target):
                    recovery.errors.append(_lost_error(target_id, "the target is hidden now"))
        self._resent_ids = {command.command_id for command in recovery.commands}
        self.unreported_errors += recovery.errors
        return recovery

    def on_resent_result(self, result: pb.CommandResult) -> None:
        """Handle the answer to a command from `recover`. If it was refused, it is lost."""
        if result.command_id not in self._resent_ids:
            return
        self._resent_ids.remove(result.command_id)
        if result.HasField("error"):
            self.discard(result.command_id)
            if result.target_id:  # the next detections make up for lost ones
                self.unreported_errors.append(_lost_error(result.target_id, result.error.message))

    def take_errors(self) -> list[CommandLostError]:
        errors, self.unreported_errors = self.unreported_errors, []
        return errors


def _kind(command: pb.Command) -> str:
    return "relearn" if command.correct.forget_appearance else command.WhichOneof("action") or ""


def _is_still_waiting(
    accepted: _AcceptedCommand, last_result: pb.FrameResult | None, unanswered: Collection[int]
) -> bool:
    """Whether no result has shown the command's effect yet."""
    command, frame_id = accepted
    if last_result is None or frame_id in unanswered or frame_id > last_result.frame_id:
        return True
    return command.HasField("at_time_us") and command.at_time_us > last_result.capture_time_us


def _for_its_own_frame(accepted: _AcceptedCommand, unanswered: Collection[int]) -> pb.Command:
    """The command goes ahead of the resent frames, so it names its frame if others come first.

    Otherwise it means "the next frame" as before, which also holds if its own frame was bad.
    """
    command, frame_id = accepted
    names_a_frame = command.HasField("at_frame_id") or command.HasField("at_time_us")
    if names_a_frame or all(other_id >= frame_id for other_id in unanswered):
        return command
    named = pb.Command(at_frame_id=frame_id)
    named.MergeFrom(command)
    return named


def _with_last_box(
    command: pb.Command, target: pb.Target, size: pb.Size, exists: bool
) -> pb.Command:
    """The target has moved since its box was drawn, so it starts from where it was last seen."""
    replacement = pb.Command(command_id=command.command_id, target_id=command.target_id)
    action = replacement.correct if exists else replacement.add
    action.box.CopyFrom(target.box)
    action.drawn_on.CopyFrom(size)
    if exists:
        replacement.correct.forget_appearance = _kind(command) != "correct"
    else:
        replacement.add.label = target.label
    return replacement


def _is_a_loss(kind: str, hidden: pb.Target) -> bool:
    """Whether a target that is not seen is worse off without a command of this kind."""
    if hidden.state == pb.TARGET_STATE_ENDED:
        return False
    # A finished correction lives on in the last result's box, from which the server goes on.
    return kind != "correct" or hidden.catching_up


def _lost_error(target_id: str, cause: str) -> CommandLostError:
    error = CommandLostError(
        f"the server's store lost a box for target {target_id!r}, and it cannot be sent again "
        f"({cause}); draw a new one"
    )
    error.target_id = target_id
    return error
