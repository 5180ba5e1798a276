"""The newest results, kept so that a resend is answered and not done twice."""

from collections.abc import Iterable
from typing import NamedTuple

from ..limits import MAX_IN_FLIGHT
from .clock import now_unix_us, seconds_since
from .results import CommandResult

_MAX_CONTROL_RESULTS = 1024
_CONTROL_RESULT_SECONDS = 300


class ResultCache[T](dict[int, T]):
    """Results by the id of their frame or command, oldest first."""

    def keep(self, key: int, result: T) -> None:
        self[key] = result
        if len(self) > MAX_IN_FLIGHT:
            del self[next(iter(self))]


class ControlResult(NamedTuple):
    result: CommandResult
    checksum: int
    """Of the command, since a careless caller may use one request id for several."""
    handled_unix_us: int


class ControlResults:
    """The results of Control calls. A stream of detections does not push the commands' out."""

    def __init__(self) -> None:
        self._commands: dict[tuple[str, int], ControlResult] = {}
        self._detections: dict[tuple[str, int], ControlResult] = {}

    def get(self, request_id: str, checksum: int) -> CommandResult | None:
        key = request_id, checksum
        kept = self._commands.get(key) or self._detections.get(key)
        return kept.result if kept else None

    def keep(self, result: CommandResult, checksum: int) -> None:
        self.restore([ControlResult(result, checksum, now_unix_us())])

    def save(self) -> tuple[ControlResult, ...]:
        kept = (*self._commands.values(), *self._detections.values())
        return tuple(x for x in kept if seconds_since(x.handled_unix_us) < _CONTROL_RESULT_SECONDS)

    def restore(self, saved: Iterable[ControlResult]) -> None:
        for each in saved:
            names_target = bool(each.result.target_id)
            results = self._commands if names_target else self._detections
            results[each.result.request_id, each.checksum] = each
            if len(results) > (_MAX_CONTROL_RESULTS if names_target else MAX_IN_FLIGHT):
                del results[next(iter(results))]
