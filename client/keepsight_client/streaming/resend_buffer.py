"""Keeps what has to be sent again if the connection breaks."""

from collections import deque
from dataclasses import dataclass
from typing import Literal

from keepsight.v1 import tracking_pb2 as pb

# A message's kind and id. A flush has no id, and takes that of the frame after it.
type MessageKey = tuple[Literal["frame", "command", "flush"], int]

# Protobuf merges concatenated messages, so this suffix marks a packet without parsing it again.
_DECODE_ONLY = pb.TrackRequest(
    frame=pb.Frame(packet=pb.VideoPacket(decode_only=True))
).SerializeToString()
# A camera that sends no keyframes must not fill the memory. Past this, a resume waits for one.
_MAX_REPLAY_BYTES = 256 << 20
# Past this, the groups of pictures that only late commands could use are dropped.
_MAX_HISTORY_BYTES = 32 << 20


@dataclass(slots=True)
class _SentMessage:
    data: bytes
    packet_seconds: float | None = None
    """The presentation time of a video packet, or None for any other message."""
    keyframe: bool = False
    answered: bool = False


class ResendBuffer:
    """The unanswered messages in the order sent, and the video packets that came before them.

    Answered packets are kept from a keyframe on, since a new decoder needs them to go on.
    """

    def __init__(self) -> None:
        self.keyframe_lost = False
        """The packets since the last keyframe were too many to keep."""
        self._history_seconds = 0.0
        self._messages: dict[MessageKey, _SentMessage] = {}
        self._answered_keyframes: deque[tuple[MessageKey, float]] = deque()
        self._answered_bytes = 0

    def set_history(self, seconds: float) -> None:
        """Keep this much answered video, so that late commands can reach it after a resume."""
        self._history_seconds = seconds

    def add(self, key: MessageKey, data: bytes, packet: pb.VideoPacket | None = None) -> None:
        """Keep a serialised request. `packet` is the video packet in it, if it has one."""
        if packet is None:
            self._messages[key] = _SentMessage(data)
        else:
            seconds = packet.presentation_time_us / 1e6
            self._messages[key] = _SentMessage(data, seconds, packet.keyframe)

    def acknowledge(self, key: MessageKey) -> None:
        """Note that a message needs no further answer."""
        message = self._messages.get(key)
        if message is None:
            return
        if message.packet_seconds is None or (self.keyframe_lost and not message.keyframe):
            del self._messages[key]
            return
        if message.keyframe:
            self.keyframe_lost = False
            self._answered_keyframes.append((key, message.packet_seconds))
        message.answered = True
        self._answered_bytes += len(message.data)
        self._drop_old_packets(message.packet_seconds)

    def messages(self) -> list[bytes]:
        """What to send on a new connection. Answered packets are marked as decode-only."""
        return [
            message.data + _DECODE_ONLY if message.answered else message.data
            for message in self._messages.values()
        ]

    def _drop_old_packets(self, now: float) -> None:
        keyframes = self._answered_keyframes
        # The oldest group of pictures can go once the next one reaches far enough back.
        while len(keyframes) > 1:
            next_key, next_seconds = keyframes[1]
            covers_history = abs(now - next_seconds) >= self._history_seconds
            if not covers_history and self._answered_bytes <= _MAX_HISTORY_BYTES:
                break
            keyframes.popleft()
            self._drop_answered(before=next_key)
        if self._answered_bytes > _MAX_REPLAY_BYTES:
            self.keyframe_lost = True
            keyframes.clear()
            self._drop_answered(before=None)

    def _drop_answered(self, before: MessageKey | None) -> None:
        for key, message in list(self._messages.items()):
            if key == before:
                return
            if message.answered:
                self._answered_bytes -= len(self._messages.pop(key).data)
