"""The two directions of one Track call."""

import asyncio
from time import monotonic, perf_counter

import grpc
from google.protobuf.message import DecodeError

from keepsight.v1 import tracking_pb2 as pb

from ..errors import Refusal
from ..limits import OPEN_TIMEOUT_SECONDS
from ..media.frames import Incoming
from ..session.session import Request
from .access import Context
from .raw_frames import raw_frame_in

_TRANSPORT_ERRORS = (grpc.aio.BaseError, asyncio.InvalidStateError)


class ClientGone(Exception):
    """The call was cancelled or its connection broke."""


class Wire:
    """Messages cross gRPC as bytes, so that a malformed one is answered like any other fault."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._writing_since: float | None = None

    @property
    def blocked_seconds(self) -> float:
        """For how long the client has not taken the message being written."""
        return 0.0 if self._writing_since is None else monotonic() - self._writing_since

    async def read_open(self) -> pb.Open:
        try:
            async with asyncio.timeout(OPEN_TIMEOUT_SECONDS):
                request = await self.read()
        except TimeoutError:
            message = f"no Open came within {OPEN_TIMEOUT_SECONDS} s"
            raise Refusal(pb.ERROR_REASON_OPEN_TIMEOUT, message) from None
        if not isinstance(request, pb.Open):
            raise Refusal(pb.ERROR_REASON_INVALID_REQUEST, "the first message must be Open")
        return request

    async def read(self) -> Request | pb.Open | pb.Close | None:
        """Returns None when the client has no more to send."""
        try:
            data = await self._context.read()
        except _TRANSPORT_ERRORS:
            return None
        if not isinstance(data, bytes):
            return None
        arrived = perf_counter()
        try:
            if frame := raw_frame_in(data, arrived):
                return frame
            message = pb.TrackRequest.FromString(data)
        except DecodeError:
            return Refusal(pb.ERROR_REASON_INVALID_REQUEST, "the message is not a TrackRequest")
        kind = message.WhichOneof("kind")
        if kind == "frame":
            return Incoming.of(message.frame, arrived)
        if kind is None:
            return Refusal(pb.ERROR_REASON_INVALID_REQUEST, "the message is empty")
        # Parsed again without unknown fields, so that keeping it does not keep their memory.
        part = getattr(message, kind)
        part.DiscardUnknownFields()
        request: Request | pb.Open | pb.Close = part.FromString(part.SerializeToString())
        return request

    async def write(self, response: bytes) -> None:
        self._writing_since = monotonic()
        try:
            await self._context.write(response)
        except _TRANSPORT_ERRORS as error:
            raise ClientGone from error
        self._writing_since = None
