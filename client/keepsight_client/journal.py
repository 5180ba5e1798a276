"""Remembers accepted commands, in case the server comes back from a store that has lost them."""

from collections.abc import Container, Iterator
from typing import NamedTuple

from keepsight.v1 import tracking_pb2 as pb
from keepsight_client.errors import CommandLostError

_MAX_ENTRIES = 4096


class _Entry(NamedTuple):
    command: pb.Command
    frame_id: int
    """The first frame whose reply shows its effect."""


class Journal:
    """Keeps each target's latest command of each kind, which is all that a repair needs."""

    def __init__(self) -> None:
        self._entries: dict[tuple[str, str], _Entry] = {}

    def record(self, command: pb.Command, next_frame_id: int) -> None:
        """Note an accepted command, which was sent just before that frame."""
        kind = _kind(command)
        for replaced in ("add", "relearn", "correct", "remove") if kind == "remove" else (kind,):
            self._entries.pop((command.target_id, replaced), None)
        frame_id = max(command.at_frame_id, next_frame_id)
        self._entries[command.target_id, kind] = _Entry(command, frame_id)
        if len(self._entries) > _MAX_ENTRIES:
            del self._entries[next(iter(self._entries))]

    def repairs(
        self, opened: pb.Opened, last_result: pb.FrameResult | None, unanswered: Container[int]
    ) -> Iterator[pb.Command | CommandLostError]:
        """For each lost command that still matters, what to send in its place or why not."""
        result = last_result or pb.FrameResult()
        reported = {target.target_id: target for target in result.targets}
        on_server = {target.target_id for target in opened.targets}
        for key, (command, frame_id) in list(self._entries.items()):
            if command.command_id <= opened.last_command_id:
                continue
            target = reported.get(command.target_id)
            if command.HasField("remove"):
                if command.target_id in on_server:
                    on_server.remove(command.target_id)
                    yield command
            elif (
                last_result is None or frame_id in unanswered or _awaits(command, frame_id, result)
            ):
                yield _for_frame(command, frame_id)
                on_server.add(command.target_id)
            elif target is None or target.state == pb.TARGET_STATE_ENDED:
                continue
            elif not target.occluded:
                yield _with_last_box(command, target, result.size, command.target_id in on_server)
                on_server.add(command.target_id)
            elif key[1] != "correct" or target.catching_up:
                del self._entries[key]
                yield lost_command(command.target_id, "the target is hidden now")

    def forget(self, command: pb.Command) -> None:
        key = command.target_id, _kind(command)
        if key in self._entries and self._entries[key].command.command_id == command.command_id:
            del self._entries[key]


def _kind(command: pb.Command) -> str:
    return "relearn" if command.correct.forget_appearance else command.WhichOneof("action") or ""


def _awaits(command: pb.Command, frame_id: int, result: pb.FrameResult) -> bool:
    """Whether the command's frame comes after that result."""
    later = command.HasField("at_time_us") and command.at_time_us > result.capture_time_us
    return later or frame_id > result.frame_id


def _for_frame(command: pb.Command, frame_id: int) -> pb.Command:
    """It goes ahead of the frames that are sent again, so it has to name its own."""
    if command.HasField("at_frame_id") or command.HasField("at_time_us"):
        return command
    named = pb.Command(at_frame_id=frame_id)
    named.MergeFrom(command)
    return named


def _with_last_box(
    command: pb.Command, target: pb.Target, size: pb.Size, exists: bool
) -> pb.Command:
    """The target has moved since its box was drawn, so it starts from where it was last seen."""
    repair = pb.Command(command_id=command.command_id, target_id=command.target_id)
    action = repair.correct if exists else repair.add
    action.box.CopyFrom(target.box)
    action.drawn_on.CopyFrom(size)
    if exists:
        repair.correct.forget_appearance = _kind(command) != "correct"
    return repair


def lost_command(target_id: str, cause: str) -> CommandLostError:
    error = CommandLostError(
        f"the server's store lost a box for target {target_id!r}, and it cannot be sent again "
        f"({cause}); draw a new one"
    )
    error.target_id = target_id
    return error
