"""Names the targets that detections start."""

from keepsight_trackers.runtime.snapshot import Stateful

_MOST_DIGITS = 18
"""Counting never gets as far as a longer number."""


class IdSequence(Stateful):
    def __init__(self) -> None:
        self.prefix = "auto-"
        self._last = 0

    def take(self) -> str:
        self._last += 1
        return f"{self.prefix}{self._last}"

    def skip(self, target_id: str) -> None:
        """Makes sure that an id which the caller has used is never made."""
        name = str(target_id)
        number = name.removeprefix(self.prefix)
        if name.startswith(self.prefix) and number.isdecimal() and len(number) <= _MOST_DIGITS:
            self._last = max(self._last, int(number))
