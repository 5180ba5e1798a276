"""Finds the worker that holds a session, and asks it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from time import monotonic
from typing import NamedTuple

from keepsight.relay.v1 import relay_pb2 as relayed
from keepsight.storage.v1 import storage_pb2 as stored
from keepsight.v1 import tracking_pb2 as pb

from ...errors import Reason, Refusal, session_not_found
from ...messages.requests import command_checksum
from ...messages.results import read_error
from ...runtime.manager import SessionManager
from ...runtime.resources import WorkerResources
from ...session.clock import seconds_since
from ...store import Key, StoreUnavailable
from ...store.leases import relay_address_of
from ..catalog import is_connected, parse_record
from .switchboard import Switchboard

_POLL_SECONDS = 0.1
_MOVE_SECONDS = 5.0  # a session that was let go this recently may be on its way to another worker
_ANSWER_SECONDS = 10.0


class Location(NamedTuple):
    address: str | None
    """The relay address of the worker that holds the session, if one does."""
    record: stored.Record


class Router:
    def __init__(
        self, resources: WorkerResources, manager: SessionManager, switchboard: Switchboard
    ) -> None:
        self.switchboard = switchboard
        self._resources = resources
        self._manager = manager

    async def locate(self, key: Key) -> Location:
        """Raises a Refusal. While the store is down, only this worker's own sessions are found."""
        try:
            entry = await self._resources.store.read(lambda store: store.read(key))
        except StoreUnavailable:
            if (runner := self._manager.find(key)) is None:
                raise
            known = stored.Record(session=pb.Session(created_unix_us=runner.created_unix_us))
            return Location(self._resources.relay_address, known)
        if entry is None:
            raise session_not_found(key.session_id)
        record = parse_record(entry)
        return Location(
            relay_address_of(entry.lease) if is_connected(entry, record) else None, record
        )

    async def control(self, key: Key, request: pb.ControlRequest) -> pb.CommandResult:
        identity = request.request_id, command_checksum(request.command)

        def recall(record: stored.Record) -> relayed.Answer | None:
            """An earlier try may have been done by a worker that has since let the session go."""
            for kept in record.control_results:
                result = kept.result
                if (result.request_id, kept.checksum) == identity:
                    result.durable = bool(result.target_id) and not result.HasField("error")
                    return relayed.Answer(command_result=result)
            return None

        return (await self._ask(key, relayed.Question(control=request), recall)).command_result

    async def get_picture(self, key: Key, request: pb.GetPictureRequest) -> pb.Picture:
        return (await self._ask(key, relayed.Question(get_picture=request), lambda _: None)).picture

    async def _ask(
        self,
        key: Key,
        question: relayed.Question,
        recall: Callable[[stored.Record], relayed.Answer | None],
    ) -> relayed.Answer:
        """Asks each worker that holds the session in turn, until one answers."""
        answers: asyncio.Queue[relayed.Answer] = asyncio.Queue()
        asked, deadline = None, monotonic() + _ANSWER_SECONDS
        with self.switchboard.call(key, answers.put_nowait) as ask:
            while monotonic() < deadline:
                address, record = await self.locate(key)
                if recalled := recall(record):
                    return recalled
                if address is None:
                    self._check_may_return(key, record)
                elif address and address != asked:
                    ask(address, question)
                    asked = address
                with suppress(TimeoutError):
                    async with asyncio.timeout(_POLL_SECONDS):
                        while (answer := await answers.get()).HasField("not_here"):
                            asked = None
                    if answer.HasField("error"):
                        raise Refusal(*read_error(answer.error))
                    return answer
        message = f"the worker that holds session {key.session_id!r} does not answer"
        raise Refusal(Reason.SESSION_UNREACHABLE, message)

    def _check_may_return(self, key: Key, record: stored.Record) -> None:
        """After a restart or an outage of the store, every sender needs a moment to be back."""
        waited = min(seconds_since(record.saved_unix_us), self._resources.store.steady_seconds)
        if waited > _MOVE_SECONDS:
            message = f"session {key.session_id!r} is detached: no client is sending it frames"
            raise Refusal(Reason.SESSION_DETACHED, message)
