"""Remembers what must be sent again if the connection breaks."""

from dataclasses import dataclass
from typing import Literal

from keepsight.v1 import tracking_pb2 as pb

# Protobuf merges concatenated messages, so this suffix marks a packet without parsing it again.
_DECODE_ONLY = pb.TrackRequest(
    frame=pb.Frame(packet=pb.VideoPacket(decode_only=True))
).SerializeToString()
# A camera that sends no keyframes must not fill the memory. Past this, a resume waits for one.
_MOST_REPLAY_BYTES = 64 << 20

Key = tuple[Literal["frame", "command", "flush"], int]


@dataclass(slots=True)
class _Entry:
    message: bytes
    packet: bool
    keyframe: bool
    answered: bool = False


class Ledger:
    """Unanswered messages in the order sent, and the video packets that they depend on."""

    def __init__(self) -> None:
        self._entries: dict[Key, _Entry] = {}
        self._replay_bytes = 0

    def record(
        self, key: Key, message: bytes, packet: bool = False, keyframe: bool = False
    ) -> None:
        self._entries[key] = _Entry(message, packet, keyframe)

    def settle(self, key: Key) -> None:
        """Note that a message needs no further answer."""
        entry = self._entries.get(key)
        if entry is None:
            return
        if not entry.packet:
            del self._entries[key]
            return
        entry.answered = True
        self._replay_bytes += len(entry.message)
        if entry.keyframe or self._replay_bytes > _MOST_REPLAY_BYTES:
            self._forget_answered_before(key)

    def backlog(self) -> list[bytes]:
        """The messages to send on a new connection."""
        return [
            entry.message + _DECODE_ONLY if entry.answered else entry.message
            for entry in self._entries.values()
        ]

    def _forget_answered_before(self, limit: Key) -> None:
        for key, entry in list(self._entries.items()):
            if key == limit:
                return
            if entry.answered:
                self._replay_bytes -= len(self._entries.pop(key).message)
