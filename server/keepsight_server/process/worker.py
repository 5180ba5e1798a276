"""One worker: an event loop with a gRPC server, a compute pool and a connection to the store."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from ..api.access import Access
from ..api.service import SERVICE_NAME, TrackingService
from ..limits import MAX_MESSAGE_BYTES
from ..network import KERNEL_BALANCES, Address
from ..relay import new_relay
from ..runtime.admission import Admission
from ..runtime.compute import ComputePool
from ..runtime.housekeeping import JOBS
from ..runtime.manager import SessionManager
from ..runtime.memory import MemoryBudget, worker_budget_bytes
from ..runtime.resources import WorkerResources
from ..runtime.shared_state import SharedState
from ..settings import OFF, Settings
from ..store import StoreClient, open_store
from ..telemetry import metrics

LIVENESS = "liveness"
_STOP_GRACE_SECONDS = 15  # for open calls to end when the worker stops
_LINGER_SECONDS = 1  # for those that are left once every session is saved
_PICTURE_THREADS = 2
_OPTIONS = {
    "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
    # Pings find a client that vanished without closing its connection.
    "grpc.keepalive_time_ms": 20_000,
    "grpc.keepalive_timeout_ms": 10_000,
    "grpc.http2.ping_timeout_ms": 20_000,
    "grpc.keepalive_permit_without_calls": 1,
    "grpc.http2.max_pings_without_data": 0,
    "grpc.http2.min_ping_interval_without_data_ms": 500,
    "grpc.enable_channelz": 0,
}


@asynccontextmanager
async def run_worker(
    settings: Settings, access: Access, shared: SharedState, index: int
) -> AsyncIterator[Address]:
    """Serves while inside, and drains on the way out. Yields the gRPC address."""
    meters = shared.metrics.meters()
    meter = meters[index]
    memory = MemoryBudget(worker_budget_bytes(settings, len(meters)), meter)
    store = StoreClient(open_store(settings), meter)
    async with AsyncExitStack() as stack:
        stack.callback(store.close)
        pool = stack.enter_context(closing(ComputePool()))
        picture_pool = stack.enter_context(closing(ComputePool("picture", _PICTURE_THREADS)))
        relay = new_relay(settings)
        await relay.start()
        stack.push_async_callback(relay.close)
        name = f"{socket.gethostname()}:{os.getpid()}"
        resources = WorkerResources(
            name, relay.address, settings, pool, picture_pool, memory, store, meter, shared, index
        )
        manager = SessionManager(resources, Admission(resources, access.has_several_principals))
        status = health.aio.HealthServicer()
        for service in (SERVICE_NAME, LIVENESS):
            await status.set(service, health_pb2.HealthCheckResponse.SERVING)

        server, address = _listen(settings.listen, access.credentials(), status)
        tracking = TrackingService(resources, manager, access, relay)
        server.add_generic_rpc_handlers([tracking.handler()])
        names = (SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(names, server)
        await server.start()
        probes = None
        if settings.health_listen != OFF:
            probes, _ = _listen(settings.health_listen, None, status)
            await probes.start()
        housekeeping = [asyncio.create_task(job(resources)) for job in JOBS]
        meter.set(metrics.READY, 1)
        try:
            yield address
        finally:
            meter.set(metrics.READY, 0)
            for service in ("", SERVICE_NAME):
                await status.set(service, health_pb2.HealthCheckResponse.NOT_SERVING)
            await asyncio.sleep(settings.drain_delay)
            await _drain(server, manager, tracking)
            for task in housekeeping:
                task.cancel()
            if probes:
                await probes.stop(None)


def _listen(
    listen: str, credentials: grpc.ServerCredentials | None, status: health.aio.HealthServicer
) -> tuple[grpc.aio.Server, Address]:
    address = Address.parse(listen)
    reuse = {"grpc.so_reuseport": int(KERNEL_BALANCES and address.port != 0)}
    server = grpc.aio.server(options=[*(_OPTIONS | reuse).items()])
    health_pb2_grpc.add_HealthServicer_to_server(status, server)
    if credentials:
        port = server.add_secure_port(listen, credentials)
    else:
        port = server.add_insecure_port(listen)
    return server, address._replace(port=port)


async def _drain(
    server: grpc.aio.Server, manager: SessionManager, tracking: TrackingService
) -> None:
    # Listening stops first, so that no client that is told to redial comes back here.
    stopping = asyncio.create_task(server.stop(_STOP_GRACE_SECONDS))
    await manager.drain()
    tracking.end_streams()
    # Sessions are saved. What may linger, such as a health watch, is not worth waiting for.
    await asyncio.wait([stopping], timeout=_LINGER_SECONDS)
    await server.stop(None)
    await stopping
