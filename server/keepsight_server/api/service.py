"""The gRPC calls of keepsight.v1.TrackingService."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import grpc
from google.protobuf.message import Message

from keepsight.v1 import tracking_pb2 as pb

from ..errors import Refusal, session_not_found
from ..limits import MAX_PAGE_SIZE, check_name
from ..messages.results import status_of
from ..messages.storage import record_message
from ..runtime.manager import SessionManager
from ..runtime.resources import WorkerResources
from ..store import Entry, Key, Store
from .access import Access, Context
from .catalog import session_view, tracker_list
from .track_call import TrackCall

SERVICE_NAME = pb.DESCRIPTOR.services_by_name["TrackingService"].full_name


class TrackingService:
    def __init__(self, resources: WorkerResources, manager: SessionManager, access: Access) -> None:
        self._resources = resources
        self._manager = manager
        self._access = access

    def handler(self) -> grpc.GenericRpcHandler:
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "Track": grpc.stream_stream_rpc_method_handler(self._track),
            "ListTrackers": self._unary(self._list_trackers, pb.ListTrackersRequest),
            "ListSessions": self._unary(self._list_sessions, pb.ListSessionsRequest),
            "GetSession": self._unary(self._get_session, pb.GetSessionRequest),
            "DeleteSession": self._unary(self._delete_session, pb.DeleteSessionRequest),
        }
        return grpc.method_handlers_generic_handler(SERVICE_NAME, methods)

    def _unary(
        self, answer: Callable[[str, Any], Awaitable[Message]], request_type: type[Message]
    ) -> "grpc.RpcMethodHandler[Any, Any]":
        async def call(request: Message, context: Context) -> bytes:
            try:
                return (await answer(self._access.principal(context), request)).SerializeToString()
            except Refusal as refusal:
                _set_status(context, refusal)
                return b""

        return grpc.unary_unary_rpc_method_handler(call, request_type.FromString)

    async def _track(self, _requests: object, context: Context) -> None:
        try:
            principal = self._access.principal(context)
        except Refusal as unauthenticated:
            _set_status(context, unauthenticated)
            return
        if refusal := await TrackCall(context, self._manager, self._resources).serve(principal):
            _set_status(context, refusal)

    async def _list_trackers(self, _principal: str, _request: pb.ListTrackersRequest) -> Message:
        return await asyncio.to_thread(tracker_list)  # it may compile trackers

    async def _list_sessions(self, principal: str, request: pb.ListSessionsRequest) -> Message:
        size = min(request.page_size or MAX_PAGE_SIZE, MAX_PAGE_SIZE)
        check_name("the page token", request.page_token)
        found = await self._resources.store.read(
            lambda store: store.page(principal, request.page_token, size + 1)
        )
        response = pb.ListSessionsResponse()
        views = (self._view(Key(principal, name), entry) for name, entry in found[:size])
        for view in await asyncio.gather(*views):
            view.ClearField("targets")
            response.sessions.append(view)
        if len(found) > size:
            response.next_page_token = response.sessions[-1].session_id
        return response

    async def _get_session(self, principal: str, request: pb.GetSessionRequest) -> Message:
        key = _key(principal, request.session_id)
        entry = await self._resources.store.read(lambda store: store.read(key))
        if entry is None:
            raise session_not_found(key.session_id)
        return pb.GetSessionResponse(session=await self._view(key, entry))

    async def _delete_session(self, principal: str, request: pb.DeleteSessionRequest) -> Message:
        key = _key(principal, request.session_id)

        def delete(store: Store) -> bool:
            while entry := store.read(key):
                if store.delete(key, entry.lease, self._resources.settings.session_ttl):
                    return True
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
        return session_view(key.session_id, entry, live)


def _key(principal: str, session_id: str) -> Key:
    check_name("the session id", session_id)
    return Key(principal, session_id)


def _set_status(context: Context, refusal: Refusal) -> None:
    context.set_code(status_of(refusal.reason))
    context.set_details(str(refusal))
    context.set_trailing_metadata((("keepsight-reason", f"ERROR_REASON_{refusal.reason.name}"),))
