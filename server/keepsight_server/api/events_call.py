"""One StreamEvents call: it reads the principal's log in the store, and waits for more."""

import asyncio
from contextlib import suppress

from keepsight.v1 import tracking_pb2 as pb

from ..errors import Reason, Refusal
from ..store import EventPage, Key, StoreClient, StoredEvent, StoreUnavailable
from .access import Context

_PAGE_SIZE = 200
_POLL_SECONDS = 0.2
_MAX_CURSOR_DIGITS = 18


class EventsCall:
    """A cursor is a position in the log, in decimal. A slow consumer only reads further behind."""

    def __init__(
        self, context: Context, key: Key, request: pb.StreamEventsRequest, store: StoreClient
    ) -> None:
        """With no session id in `key`, it reads all the principal's events."""
        self._context = context
        self._key = key
        self._request = request
        self._store = store

    async def serve(self) -> None:
        """Raises a Refusal."""
        position = await self._first_position()
        page = await self._read(position, must_be_whole=bool(self._request.after))
        await self._context.write(_response(page, position))
        while len(page.events) == _PAGE_SIZE or not self._request.stored_only:
            position = _reached(page, position)
            page = await self._next_page(position, at_once=len(page.events) == _PAGE_SIZE)
            if _reached(page, position) != position:
                await self._context.write(_response(page, position))

    async def _first_position(self) -> int:
        request = self._request
        if cursor := request.after:
            if not (cursor.isascii() and cursor.isdecimal() and len(cursor) <= _MAX_CURSOR_DIGITS):
                raise Refusal(Reason.INVALID_REQUEST, f"{cursor[:40]!r} is not an event's cursor")
            return int(cursor)
        if not request.HasField("recent_count"):
            return 0
        return await self._store.read(
            lambda store: store.position_before(*self._key, request.recent_count)
        )

    async def _next_page(self, position: int, at_once: bool) -> EventPage:
        """An outage of the store delays the events, and does not end the call."""
        while True:
            await asyncio.sleep(0 if at_once else _POLL_SECONDS)
            with suppress(StoreUnavailable):
                return await self._read(position, must_be_whole=True)
            at_once = False

    async def _read(self, position: int, must_be_whole: bool) -> EventPage:
        page = await self._store.read(
            lambda store: store.read_events(*self._key, position, _PAGE_SIZE)
        )
        if must_be_whole and not page.is_whole:
            message = f"the events at or after cursor {position} are no longer all kept"
            raise Refusal(Reason.CURSOR_EXPIRED, message)
        return page


def _reached(page: EventPage, position: int) -> int:
    return page.events[-1].position if len(page.events) == _PAGE_SIZE else max(page.last, position)


def _response(page: EventPage, position: int) -> bytes:
    events = map(_event_message, page.events)
    response = pb.StreamEventsResponse(events=events, cursor=str(_reached(page, position)))
    return response.SerializeToString()


def _event_message(stored: StoredEvent) -> pb.Event:
    event = pb.Event.FromString(stored.body)
    event.cursor, event.session_id = str(stored.position), stored.session_id
    event.unix_us = event.unix_us or stored.position
    return event
