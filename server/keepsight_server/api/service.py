"""The gRPC calls of keepsight.v1.TrackingService."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import grpc
from google.protobuf.message import Message

from keepsight.v1 import tracking_pb2 as pb

from ..errors import Reason, Refusal, session_not_found
from ..limits import MAX_CONTROL_BYTES, MAX_PAGE_SIZE, MAX_REQUEST_ID_BYTES, check_name
from ..messages import events
from ..messages.results import status_of
from ..messages.storage import record_message
from ..relay import Relay
from ..runtime.manager import SessionManager
from ..runtime.resources import WorkerResources
from ..store import Entry, EventWrite, Key, Store
from ..telemetry import metrics
from .access import Access, Caller, Context
from .catalog import session_view, tracker_list
from .events_call import EventsCall
from .open_streams import OpenStreams
from .routing.holder import Holder
from .routing.router import Router
from .routing.switchboard import Switchboard
from .track_call import TRANSPORT_ERRORS, TrackCall
from .watch_call import WatchCall

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["TrackingService"].full_name


class TrackingService:
    def __init__(
        self, resources: WorkerResources, manager: SessionManager, access: Access, relay: Relay
    ) -> None:
        self._resources = resources
        self._manager = manager
        self._access = access
        switchboard = Switchboard(relay)
        switchboard.on_question = Holder(resources, manager, switchboard).on_question
        self._router = Router(resources, manager, switchboard)
        self._streams = OpenStreams(resources.settings.max_watchers)

    def handler(self) -> grpc.GenericRpcHandler:
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "Track": grpc.stream_stream_rpc_method_handler(self._streaming(self._track)),
            "ListTrackers": self._unary(self._list_trackers, pb.ListTrackersRequest),
            "ListSessions": self._unary(self._list_sessions, pb.ListSessionsRequest),
            "GetSession": self._unary(self._get_session, pb.GetSessionRequest),
            "DeleteSession": self._unary(self._delete_session, pb.DeleteSessionRequest),
            "Watch": grpc.unary_stream_rpc_method_handler(
                self._streaming(self._watch), pb.WatchRequest.FromString
            ),
            "Control": self._unary(self._control, pb.ControlRequest),
            "GetPicture": self._unary(self._get_picture, pb.GetPictureRequest),
            "StreamEvents": grpc.unary_stream_rpc_method_handler(
                self._streaming(self._stream_events), pb.StreamEventsRequest.FromString
            ),
            "GetCaller": self._unary(self._get_caller, pb.GetCallerRequest),
        }
        return grpc.method_handlers_generic_handler(SERVICE_NAME, methods)

    def end_streams(self) -> None:
        """Tells watchers and consumers of events to dial again."""
        self._streams.stop()

    def _unary(
        self, answer: Callable[[Caller, Any], Awaitable[Message]], request_type: type[Message]
    ) -> grpc.RpcMethodHandler[Any, Any]:
        async def call(request: Message, context: Context) -> bytes:
            try:
                return (await answer(self._access.caller(context), request)).SerializeToString()
            except Refusal as refusal:
                _set_status(context, refusal)
                return b""

        return grpc.unary_unary_rpc_method_handler(call, request_type.FromString)

    def _streaming(
        self, serve: Callable[[Caller, Any, Context], Awaitable[None]]
    ) -> Callable[[Any, Context], Awaitable[None]]:
        async def call(request: object, context: Context) -> None:
            try:
                with suppress(*TRANSPORT_ERRORS):  # the client has gone
                    await serve(self._access.caller(context), request, context)
            except Refusal as refusal:
                _set_status(context, refusal)

        return call

    async def _track(self, caller: Caller, _requests: object, context: Context) -> None:
        caller.check_may_change()
        call = TrackCall(context, self._manager, self._resources)
        if refusal := await call.serve(caller.principal):
            _set_status(context, refusal)

    async def _watch(self, caller: Caller, request: pb.WatchRequest, context: Context) -> None:
        key, meter = _key(caller, request.session_id), self._resources.meter
        request.DiscardUnknownFields()  # it is kept, and sent on with every renewal
        call = WatchCall(context, key, request, self._router, meter)
        meter.add(metrics.WATCHERS)
        try:
            await self._streams.run(call.serve, key.principal, watched=key)
        finally:
            meter.add(metrics.WATCHERS, amount=-1)

    async def _stream_events(
        self, caller: Caller, request: pb.StreamEventsRequest, context: Context
    ) -> None:
        call = EventsCall(context, _key(caller, request.session_id), request, self._resources.store)
        await self._streams.run(call.serve, caller.principal)

    async def _control(self, caller: Caller, request: pb.ControlRequest) -> Message:
        caller.check_may_change()
        key = _key(caller, request.session_id)
        check_name("the request id", request.request_id, MAX_REQUEST_ID_BYTES)
        if request.ByteSize() > MAX_CONTROL_BYTES:  # it would hold up the relay
            message = f"the command is larger than {MAX_CONTROL_BYTES} bytes"
            raise Refusal(Reason.INVALID_REQUEST, message)
        request.request_id = request.request_id or uuid.uuid4().hex  # this worker retries too
        request.command.command_id = 0
        return pb.ControlResponse(result=await self._router.control(key, request))

    async def _get_picture(self, caller: Caller, request: pb.GetPictureRequest) -> Message:
        request.DiscardUnknownFields()
        picture = await self._router.get_picture(_key(caller, request.session_id), request)
        return pb.GetPictureResponse(picture=picture)

    async def _get_caller(self, caller: Caller, _request: pb.GetCallerRequest) -> Message:
        return pb.GetCallerResponse(principal=caller.principal, read_only=caller.read_only)

    async def _list_trackers(self, _caller: Caller, _request: pb.ListTrackersRequest) -> Message:
        return await asyncio.to_thread(tracker_list)  # it may compile trackers

    async def _list_sessions(self, caller: Caller, request: pb.ListSessionsRequest) -> Message:
        size = min(request.page_size or MAX_PAGE_SIZE, MAX_PAGE_SIZE)
        check_name("the page token", request.page_token)
        found = await self._resources.store.read(
            lambda store: store.page(caller.principal, request.page_token, size + 1)
        )
        response = pb.ListSessionsResponse()
        views = (self._view(Key(caller.principal, name), entry) for name, entry in found[:size])
        for view in await asyncio.gather(*views):
            view.ClearField("targets")
            response.sessions.append(view)
        if len(found) > size:
            response.next_page_token = response.sessions[-1].session_id
        return response

    async def _get_session(self, caller: Caller, request: pb.GetSessionRequest) -> Message:
        key = _key(caller, request.session_id)
        entry = await self._resources.store.read(lambda store: store.read(key))
        if entry is None:
            raise session_not_found(key.session_id)
        return pb.GetSessionResponse(session=await self._view(key, entry))

    async def _delete_session(self, caller: Caller, request: pb.DeleteSessionRequest) -> Message:
        caller.check_may_change()
        key = _key(caller, request.session_id)
        last_event = EventWrite([events.DELETED], forget_earlier=True)

        def delete(store: Store) -> bool:
            while entry := store.read(key):
                if store.delete(key, entry.lease, self._resources.settings.session_ttl, last_event):
                    return True
            store.forget_events(key, events.DELETED)
            return False

        if not await self._resources.store.write(delete):
            raise session_not_found(key.session_id)
        await self._manager.stop(key, session_not_found(key.session_id))
        await self._resources.store.purge()  # so that its pictures leave the disk now
        return pb.DeleteSessionResponse()

    async def _view(self, key: Key, entry: Entry) -> pb.Session:
        runner = self._manager.find(key)
        record = await runner.live_record() if runner else None
        live = record_message(record, self._resources.name) if record else None
        return session_view(key.session_id, entry, live, self._resources.settings.stall_timeout)


def _key(caller: Caller, session_id: str) -> Key:
    check_name("the session id", session_id)
    return Key(caller.principal, session_id)


def _set_status(context: Context, refusal: Refusal) -> None:
    context.set_code(status_of(refusal.reason))
    context.set_details(str(refusal))
    context.set_trailing_metadata((("keepsight-reason", f"ERROR_REASON_{refusal.reason.name}"),))
