"""The newest results, kept so that a resend is answered and not done twice."""

from typing import TypeVar

from ..limits import MAX_IN_FLIGHT

T = TypeVar("T")


class Recent(dict[int, T]):
    def keep(self, key: int, value: T) -> None:
        self[key] = value
        if len(self) > MAX_IN_FLIGHT:
            del self[next(iter(self))]
