"""Metrics, health and readiness."""

import subprocess

import numpy as np
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from keepsight_server.process.embedded import embedded_server
from keepsight_trackers.evaluation.drawing import Scene
from tests.support.programs import require_program
from tests.support.servers import wait_until
from tests.support.stubs import START, TIMEOUT, Stream, boxes, channel_to, jpeg

Health = health_pb2.HealthCheckResponse


def test_metrics_and_health_follow_a_server_through_its_life(start_server, dial):
    server = start_server(drain_delay=60)
    seen = jpeg(next(Scene([START]).frames()))
    black = jpeg(np.zeros((240, 320, 3), np.uint8))
    stream = dial(server).open()
    stream.track(0, seen)
    stream.add("a", START)
    stream.remove("b")
    for index, image in enumerate([seen, seen, b"junk", black, black], 1):
        stream.track(index, image)
    assert server.metric("keepsight_targets", state="occluded") == 1
    for index in range(6, 16):
        stream.track(index, seen)

    def count(name, **labels):
        return server.metric(f"keepsight_{name}", **labels)

    outcomes = {"tracked": 14, "no_targets": 1, "failed": 1, "skipped": 0}
    assert {each: count("frames_total", outcome=each) for each in outcomes} == outcomes
    assert count("frame_latency_seconds_bucket", le="+Inf") == 16
    for stage in ("queue", "decode", "track"):
        assert count("frame_stage_seconds_count", stage=stage) == 14
    assert 0 < count("frame_stage_seconds_sum") <= count("frame_latency_seconds_sum")
    assert (count("occlusions_total"), count("recoveries_total")) == (1, 1)
    assert server.samples("keepsight_commands_total") == [1, 1]
    assert (count("sessions_active"), count("targets")) == (1, 1)
    assert count("worker_resident_memory_bytes") > 1e7
    assert wait_until(lambda: count("worker_busy_seconds_total")) > 0
    stream.cancel()
    wait_until(lambda: (count("sessions_active"), count("targets")) == (0, 0))

    with channel_to(server.address) as channel:
        health = health_pb2_grpc.HealthStub(channel)
        watch = health.Watch(health_pb2.HealthCheckRequest(), TIMEOUT)
        assert next(watch).status == Health.SERVING
        assert server.readiness() == 200
        server.process.terminate()
        assert next(watch).status == Health.NOT_SERVING
        assert server.readiness() == 503
        liveness = health.Check(health_pb2.HealthCheckRequest(service="liveness"), TIMEOUT)
        assert liveness.status == Health.SERVING


def test_metrics_follow_prometheus_conventions(server):
    command = [require_program("promtool"), "check", "metrics"]
    check = subprocess.run(command, input=server.scrape(), capture_output=True, text=True)
    assert (check.returncode, check.stdout, check.stderr) == (0, "", "")


@pytest.mark.parametrize("tracker", ["sentry", None])
def test_an_embedded_server_ignores_the_users_settings_and_store(tracker, tmp_path, monkeypatch):
    monkeypatch.setenv("KEEPSIGHT_STORE", f"sqlite:///{tmp_path}/mine.db")
    monkeypatch.setenv("KEEPSIGHT_TOKENS", "alice:secret")
    monkeypatch.chdir(tmp_path)
    with embedded_server(tracker) as address, Stream(address) as stream:
        stream.open().add("a", START)
        assert boxes(stream.walk([0])[0]) == {"a": START}
    assert not list(tmp_path.iterdir())
