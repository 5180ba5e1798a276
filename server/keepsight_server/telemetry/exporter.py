"""The HTTP side: /metrics for Prometheus, and /ready for proxies."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from socketserver import ThreadingMixIn
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import CollectorRegistry, ProcessCollector, make_wsgi_app
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.metrics_core import Metric as Family
from prometheus_client.registry import Collector

from ..network import Address, explain_listen_errors
from . import metrics
from .metrics import Meter, Metric

_REQUEST_TIMEOUT_SECONDS = 10
_SHUTDOWN_POLL_SECONDS = 0.1


class WorkerCollector(Collector):
    def __init__(self, meters: list[Meter], pids: Callable[[], dict[int, int]]) -> None:
        self._meters = meters
        self._pids = pids

    def ready(self) -> bool:
        return any(meter.get(metrics.READY) for meter in self._meters)

    def collect(self) -> Iterator[Family]:
        yield from map(self._family, metrics.EXPORTED)
        down = any(meter.get(metrics.STORE_DOWN) for meter in self._meters)
        yield GaugeMetricFamily(
            "keepsight_store_up", "1 if every worker can write to the store.", value=not down
        )
        yield self._memory()

    def _family(self, metric: Metric) -> Family:
        family = Family(f"keepsight_{metric.name}", metric.help, metric.kind)
        name = family.name + ("_total" if metric.kind == "counter" else "")
        if metric.per_worker:
            for index, meter in enumerate(self._meters):
                family.add_sample(name, {"worker": str(index)}, meter.get(metric))
            return family
        for value in metric.values:
            labels = {metric.label: value} if metric.label else {}
            rows = [meter.cells(metric, value) for meter in self._meters]
            *counts, total = map(sum, zip(*rows, strict=True))
            if metric.kind == "histogram":
                bounds = [*map(str, metrics.BUCKETS), "+Inf"]
                for bound, count in zip(bounds, accumulate(counts), strict=True):
                    family.add_sample(f"{name}_bucket", labels | {"le": bound}, count)
                family.add_sample(f"{name}_count", labels, sum(counts))
                family.add_sample(f"{name}_sum", labels, total)
            else:
                family.add_sample(name, labels, total)
        return family

    def _memory(self) -> Family:
        family = GaugeMetricFamily(
            "keepsight_worker_resident_memory_bytes", "Resident memory.", labels=["worker"]
        )
        for index, pid in self._pids().items():
            for found in ProcessCollector(pid=partial(int, pid), registry=None).collect():
                if found.name == "process_resident_memory_bytes":
                    family.add_metric([str(index)], found.samples[0].value)
        return family


class _Server(ThreadingMixIn, WSGIServer):
    daemon_threads = True

    def handle_error(self, request: object, client_address: object) -> None:
        """Probes often hang up without reading the answer."""


class _Handler(WSGIRequestHandler):
    timeout = _REQUEST_TIMEOUT_SECONDS

    def log_message(self, format: str, *args: object) -> None:
        """A line for every scrape would bury the rest of the log."""


@contextmanager
def export(address: Address, collector: WorkerCollector) -> Iterator[Address]:
    registry = CollectorRegistry()
    registry.register(collector)
    scrape: Callable[[WSGIEnvironment, StartResponse], Iterable[bytes]] = make_wsgi_app(registry)

    def route(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] != "/ready":
            return scrape(environ, start_response)
        status = "200 OK" if collector.ready() else "503 Service Unavailable"
        start_response(status, [("Content-Type", "text/plain")])
        return [f"{status}\n".encode()]

    class Server(_Server):
        address_family = address.family

    with explain_listen_errors(address):
        server = Server(address, _Handler)
    with server:
        server.set_app(route)
        threading.Thread(
            target=server.serve_forever, args=(_SHUTDOWN_POLL_SECONDS,), daemon=True
        ).start()
        try:
            yield address._replace(port=server.server_port)
        finally:
            server.shutdown()
