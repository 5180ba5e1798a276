"""Remembers what must be sent again if the connection breaks."""

from collections import deque
from dataclasses import dataclass
from typing import Literal, NamedTuple

from keepsight.v1 import tracking_pb2 as pb

# Protobuf merges concatenated messages, so this suffix marks a packet without parsing it again.
_DECODE_ONLY = pb.TrackRequest(
    frame=pb.Frame(packet=pb.VideoPacket(decode_only=True))
).SerializeToString()
# A camera that sends no keyframes must not fill the memory. Past this, a resume waits for one.
_MOST_REPLAY_BYTES = 256 << 20
# Past this, groups of pictures that only late commands could use are dropped.
_MOST_HISTORY_BYTES = 32 << 20

Key = tuple[Literal["frame", "command", "flush"], int]


class Packet(NamedTuple):
    keyframe: bool
    seconds: float


@dataclass(slots=True)
class _Entry:
    message: bytes
    packet: Packet | None
    answered: bool = False


class Ledger:
    """Unanswered messages in the order sent, and the video packets that came before them."""

    def __init__(self) -> None:
        self.history_seconds = 0.0
        """How much answered video to keep, so that late commands reach it after a resume."""
        self.keyframe_lost = False
        """The packets since the last keyframe were too many to keep."""
        self._entries: dict[Key, _Entry] = {}
        self._keyframes: deque[tuple[Key, float]] = deque()
        self._replay_bytes = 0

    def record(self, key: Key, message: bytes, packet: Packet | None = None) -> None:
        self._entries[key] = _Entry(message, packet)

    def settle(self, key: Key) -> None:
        """Note that a message needs no further answer."""
        entry = self._entries.get(key)
        if entry is None:
            return
        if entry.packet and entry.packet.keyframe:
            self.keyframe_lost = False
            self._keyframes.append((key, entry.packet.seconds))
        if entry.packet is None or self.keyframe_lost:
            del self._entries[key]
            return
        entry.answered = True
        self._replay_bytes += len(entry.message)
        self._forget_old_packets(entry.packet.seconds)

    def backlog(self) -> list[bytes]:
        """The messages to send on a new connection."""
        return [
            entry.message + _DECODE_ONLY if entry.answered else entry.message
            for entry in self._entries.values()
        ]

    def _forget_old_packets(self, now: float) -> None:
        keyframes = self._keyframes
        while len(keyframes) > 1 and (
            abs(now - keyframes[1][1]) >= self.history_seconds
            or self._replay_bytes > _MOST_HISTORY_BYTES
        ):
            keyframes.popleft()
            self._forget_answered_before(keyframes[0][0])
        if self._replay_bytes > _MOST_REPLAY_BYTES:
            self.keyframe_lost = True
            keyframes.clear()
            self._forget_answered_before(None)

    def _forget_answered_before(self, limit: Key | None) -> None:
        for key, entry in list(self._entries.items()):
            if key == limit:
                return
            if entry.answered:
                self._replay_bytes -= len(self._entries.pop(key).message)
