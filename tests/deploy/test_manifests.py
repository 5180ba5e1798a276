"""What can be checked of the compose files and the manifests without a container engine."""

import argparse
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from keepsight_cli.commands import view
from keepsight_server.settings import Settings
from tests.support.programs import require_program

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def output_of(program, *arguments):
    done = subprocess.run([require_program(program), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compose_services(name):
    return yaml.safe_load(output_of("docker-compose", "-f", DEPLOY / name, "config"))["services"]


def unknown_settings(variables):
    known = {f"KEEPSIGHT_{name.upper()}" for name in Settings.model_fields}
    return {name for name in variables if name.startswith("KEEPSIGHT_")} - known


@pytest.mark.parametrize("name", ["compose.yaml", "compose.cluster.yaml"])
def test_compose_publishes_on_loopback_and_scrapes_every_server(name):
    services = compose_services(name)
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    mounted = {
        volume["target"]: Path(volume["source"])
        for service in services.values()
        for volume in service.get("volumes", [])
        if volume["type"] == "bind"
    }
    assert [path for path in mounted.values() if not path.exists()] == []
    servers = {name: service for name, service in services.items() if name.startswith("keep")}
    (scraped,) = yaml.safe_load(mounted["/etc/prometheus/targets.yaml"].read_text())
    assert scraped["targets"] == [f"{name}:9464" for name in servers]
    assert not any(unknown_settings(server["environment"]) for server in servers.values())


@pytest.mark.parametrize("name", ["compose.yaml", "compose.cluster.yaml"])
def test_compose_starts_a_viewer_of_the_service_that_clients_dial(name):
    services = compose_services(name)
    viewer = services["viewer"]
    parser = argparse.ArgumentParser()
    view.configure(parser)

    command, *options = viewer["command"]
    host, port = viewer["environment"]["KEEPSIGHT_SERVER"].split(":")

    assert command == "view"
    assert parser.parse_args(options).listen == f"0.0.0.0:{viewer['ports'][0]['target']}"
    assert services[host]["ports"][0]["target"] == int(port)


def test_haproxy_knows_every_replica():
    replicas = [name for name in compose_services("compose.cluster.yaml") if "keepsight" in name]
    configuration = (DEPLOY / "haproxy/haproxy.cfg").read_text()
    assert replicas == sorted(set(re.findall(r"keepsight-\d", configuration)))


def test_the_image_is_not_root_and_not_insecure():
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert re.findall(r"^USER (\S+)", dockerfile, re.MULTILINE) == ["10001"]
    assert "insecure" not in dockerfile.lower()
    assert not unknown_settings(re.findall(r"KEEPSIGHT_\w+", dockerfile))


def test_kubernetes_runs_with_tls_tokens_probes_and_time_to_drain():
    text = output_of("kubectl", "kustomize", DEPLOY / "kubernetes")
    assert "insecure" not in text.lower()
    by_kind = {each["kind"]: each for each in yaml.safe_load_all(text)}
    pod = by_kind["Deployment"]["spec"]["template"]["spec"]
    (container,) = pod["containers"]
    variables = {each["name"]: each.get("value") for each in container["env"]}
    assert not unknown_settings(variables)
    mounts = {mount["mountPath"] for mount in container["volumeMounts"]}
    for secret in ("TLS_CERT", "TLS_KEY", "TOKENS_FILE"):
        assert str(Path(variables[f"KEEPSIGHT_{secret}"]).parent) in mounts
    for probe in ("startupProbe", "readinessProbe", "livenessProbe"):
        assert variables["KEEPSIGHT_HEALTH_LISTEN"].endswith(f":{container[probe]['grpc']['port']}")
    assert 0 < float(variables["KEEPSIGHT_DRAIN_DELAY"]) < pod["terminationGracePeriodSeconds"] / 2
    scaled = by_kind["HorizontalPodAutoscaler"]["spec"]["scaleTargetRef"]["name"]
    assert scaled == by_kind["Deployment"]["metadata"]["name"]


def test_the_kubernetes_store_is_full_well_before_it_would_be_killed():
    stateful_set, *_ = yaml.safe_load_all((DEPLOY / "kubernetes/store.yaml").read_text())
    (container,) = stateful_set["spec"]["template"]["spec"]["containers"]
    options = dict(zip(container["args"][::2], container["args"][1::2], strict=True))
    limit_mb = 1024 * int(container["resources"]["limits"]["memory"].removesuffix("Gi"))
    assert 2 * int(options["--maxmemory"].removesuffix("mb")) < limit_mb
    assert options["--maxmemory-policy"] == "noeviction"


def test_promtool_accepts_the_configuration_and_every_alert_can_fire():
    assert "SUCCESS" in output_of(
        "promtool", "check", "config", DEPLOY / "prometheus/prometheus.yaml"
    )
    assert "SUCCESS" in output_of(
        "promtool", "test", "rules", ROOT / "tests/deploy/alerts.test.yaml"
    )
