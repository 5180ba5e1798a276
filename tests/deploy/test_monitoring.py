"""A real Prometheus, with the shipped configuration, scrapes a real server."""

import http.client
import json
import re
import shutil
from contextlib import closing, suppress
from pathlib import Path
from urllib.parse import urlencode

import pytest
import yaml

from keepsight_client import Client
from keepsight_trackers.evaluation.drawing import Scene, path
from tests.support.programs import require_program
from tests.support.servers import Daemon, free_port, wait_until

DEPLOY = Path(__file__).parents[2] / "deploy"


@pytest.fixture
def ask(server, tmp_path):
    """Calls Prometheus's HTTP API."""
    folder = shutil.copytree(DEPLOY / "prometheus", tmp_path / "prometheus")
    (folder / "targets.yaml").write_text(json.dumps([{"targets": [server.metrics_address]}]))
    settings = yaml.safe_load((folder / "prometheus.yaml").read_text())
    settings["global"]["scrape_interval"] = "1s"
    (folder / "prometheus.yaml").write_text(yaml.safe_dump(settings))
    port = free_port()
    address = f"127.0.0.1:{port}"

    def call(route, **parameters):
        with closing(http.client.HTTPConnection(address)) as connection:
            connection.request("GET", f"/api/v1/{route}?{urlencode(parameters)}")
            response = connection.getresponse()
            if response.status == http.HTTPStatus.SERVICE_UNAVAILABLE:
                raise ConnectionRefusedError
            answer = json.load(response)
        assert answer["status"] == "success", answer
        return answer["data"]

    command = [
        require_program("prometheus"),
        f"--config.file={folder / 'prometheus.yaml'}",
        f"--storage.tsdb.path={tmp_path / 'data'}",
        f"--web.listen-address={address}",
    ]
    prometheus = Daemon(command, tmp_path / "prometheus.log")
    prometheus.port = port
    with prometheus:
        yield call


def test_every_dashboard_and_alert_query_finds_data(server, ask):
    def values(query):
        return [float(each["value"][1]) for each in ask("query", query=query)["result"]]

    scene = Scene(path((40, 40, 40, 50), (44, 40, 40, 50), 3))
    with Client(server.address) as client, client.session() as session:
        session.add("target", scene.boxes[0])

        def frames_are_seen():
            list(session.stream(scene.frames()))
            with suppress(ConnectionRefusedError):
                return any(values("rate(keepsight_frame_latency_seconds_count[1m])"))

        wait_until(frames_are_seen)

    dashboard = json.loads((DEPLOY / "grafana/dashboards/keepsight.json").read_text())
    source = yaml.safe_load(
        (DEPLOY / "grafana/provisioning/datasources/prometheus.yaml").read_text()
    )
    for panel in dashboard["panels"]:
        assert panel["datasource"]["uid"] == source["datasources"][0]["uid"]
        for target in panel["targets"]:
            found = values(target["expr"].replace("$__rate_interval", "1m"))
            assert found and all(value >= 0 for value in found), panel["title"]

    (group,) = ask("rules")["groups"]
    assert len(group["rules"]) == 13
    for rule in group["rules"]:
        # `bool` gives a 0 for a series that does not alert, where the rule itself gives nothing.
        assert values(re.sub(r" (>|==) ", r" \1 bool ", rule["query"])), rule["name"]
