"""The newest results, kept so that a resend is answered and not done twice."""

from typing import TypeVar

from ..limits import MAX_IN_FLIGHT

T = TypeVar("T")


class ResultCache(dict[int, T]):
    """Results by the id of their frame or command, oldest first."""

    def keep(self, key: int, result: T) -> None:
        self[key] = result
        if len(self) > MAX_IN_FLIGHT:
            del self[next(iter(self))]
