"""Decides whether this worker takes one more session."""

import logging

from ..errors import DrainReason, Reason, Redirect, Refusal
from ..telemetry import metrics
from ..telemetry.logs import log
from .interface import OpenMode, OpenRequest
from .memory import has_room
from .resources import WorkerResources
from .system import is_short_of_files

# A principal may hold this many sessions for each slot that it leaves free. So one alone gets nine
# tenths of the slots, and the last slot always goes to a principal that has none.
_SESSIONS_PER_FREE_SLOT = 9
# By default, a client that crashes with every slot in use can start afresh at once.
_DETACHED_PER_SLOT = 2
_MIN_DETACHED = 20


class Admission:
    def __init__(self, resources: WorkerResources, several_principals: bool) -> None:
        self._resources = resources
        self._several_principals = several_principals
        self._meters = resources.shared.metrics.meters()
        self._count = 0

    def check(self, principal: str, request: OpenRequest) -> None:
        """Raises a Refusal, or a Redirect if another worker is the better place."""
        returning = request.mode is OpenMode.RECONNECT
        if not (returning and self._has_slot_here(principal)):
            self._check_slots(principal)
        shortage = self._shortage(returning)
        if request.may_redirect:
            loads = self._loads_of_others()
            if loads and (shortage or self._count > min(loads)):
                raise Redirect(DrainReason.REBALANCE, "another worker has more room")
        if shortage:
            log("session refused", logging.WARNING, principal=principal, cause=shortage)
            raise _too_many(shortage)

    def enter(self, principal: str) -> None:
        self._change_count(principal, 1)

    def leave(self, principal: str) -> None:
        self._change_count(principal, -1)

    def _has_slot_here(self, principal: str) -> bool:
        """A client that reconnects may be counted still, by the worker that it has just left.

        So only this worker's sessions count, and the principal's share is that of one alone.
        """
        limit = self._resources.settings.max_sessions
        held = self._resources.shared.sessions_of(principal)[self._resources.index]
        return self._count < limit and self._is_within_share(held, limit - held)

    def _is_within_share(self, held: int, free: float) -> bool:
        return not self._several_principals or held <= _SESSIONS_PER_FREE_SLOT * (free - 1)

    def _check_slots(self, principal: str) -> None:
        limit = self._resources.settings.max_sessions
        free = limit - sum(meter.get(metrics.SESSIONS) for meter in self._meters)
        if free <= 0:
            raise _too_many(
                f"the server has its limit of {limit} sessions; close one or add servers"
            )
        held = sum(self._resources.shared.sessions_of(principal))
        if not self._is_within_share(held, free):
            raise _too_many(
                f"{principal!r} has {held} of the server's {limit} sessions, "
                "and the rest are kept for other principals"
            )

    def _shortage(self, returning: bool) -> str | None:
        """What this worker is too short of to take a session, if anything."""
        if not self._resources.memory.admits_session(returning):
            return "the worker's memory budget is used up"
        if is_short_of_files():
            return "the worker is at its limit of open files (ulimit -n)"
        return None

    def _loads_of_others(self) -> list[float]:
        """How many sessions each of the other workers has, of those that could take one more."""
        return [
            meter.get(metrics.SESSIONS)
            for index, meter in enumerate(self._meters)
            if index != self._resources.index and meter.get(metrics.READY) and has_room(meter)
        ]

    def _change_count(self, principal: str, change: int) -> None:
        self._count += change
        self._resources.meter.set(metrics.SESSIONS, self._count)
        self._resources.shared.count_session(self._resources.index, principal, change)


async def check_detached_sessions(resources: WorkerResources, principal: str) -> None:
    """Refuses a new session to a principal that has left too many behind in the store."""
    settings = resources.settings
    default = max(_DETACHED_PER_SLOT * settings.max_sessions, _MIN_DETACHED)
    limit = settings.max_detached_sessions or default
    if await resources.store.read(lambda store: store.count_detached(principal)) >= limit:
        raise _too_many(
            f"{principal!r} has its limit of {limit} detached sessions; "
            "resume or delete one, or wait until one expires"
        )


def _too_many(message: str) -> Refusal:
    return Refusal(Reason.TOO_MANY_SESSIONS, message)
