"""Real server processes, on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path

import psutil
import redis
from prometheus_client.parser import text_string_to_metric_families

START_TIMEOUT = 600  # a first start compiles the trackers
_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_port():
    """Picks from below the kernel's own range, so that no connection takes it during a restart."""
    while True:
        port = 15000 + int.from_bytes(os.urandom(2)) % 17000
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def wait_until(condition, timeout=60, what="the condition"):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(0.05)
    return value


class Daemon:
    """A program in a process group of its own, with its output in a file."""

    def __init__(self, command, log_path, environment=None):
        self.command = [str(part) for part in command]
        self.log_path = Path(log_path)
        self.environment = environment
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()

    def start(self, wait=True):
        self.log_path.parent.mkdir(parents=True, exist_ok=True)
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, env=self.environment, stdout=log, stderr=log, start_new_session=True
            )
        return self.wait_until_ready() if wait else self

    def wait_until_ready(self):
        def settled():
            return self.process.poll() is not None or self.is_ready()

        try:
            wait_until(settled, START_TIMEOUT, self.command[0])
        except BaseException:
            self.kill()
            raise
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.command[0]} did not start:\n{self.log()}")
        return self

    def is_ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1):
            return True

    def stop(self):
        """Sends SIGTERM and returns the exit code."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        """Sends SIGKILL to every process of the program."""
        if self.process and self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def log(self):
        return self.log_path.read_text()


class ServerProcess(Daemon):
    """A Keepsight server with its files in `folder`. `settings` are those of `keepsight serve`.

    Unless they say otherwise it has one worker, and compiles only the default tracker up front.
    """

    def __init__(self, folder, environment=None, **settings):
        folder = Path(folder)
        self.settings = {
            "listen": f"127.0.0.1:{free_port()}",
            "metrics_listen": f"127.0.0.1:{free_port()}",
            "store": f"sqlite:///{folder / 'sessions.db'}",
            "workers": 1,
            "warm_trackers": "sentry",
        } | settings
        self.address = self.settings["listen"]
        self.port = int(self.address.rpartition(":")[2])
        self.metrics_address = self.settings["metrics_listen"]
        self.metrics_url = f"http://{self.metrics_address}/metrics"
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("KEEPSIGHT_")}
        own = {f"KEEPSIGHT_{k.upper()}": str(v) for k, v in self.settings.items() if v is not None}
        super().__init__(
            [sys.executable, "-m", "keepsight_cli", "serve"],
            folder / f"server-{self.port}.log",
            inherited | own | (environment or {}),
        )

    def is_ready(self):
        with suppress(OSError):
            return self.metric("keepsight_workers_ready") >= (self.settings["workers"] or 1)

    def scrape(self):
        with _direct.open(self.metrics_url, timeout=30) as response:
            return response.read().decode()

    def readiness(self):
        """The HTTP status of /ready."""
        try:
            with _direct.open(f"http://{self.metrics_address}/ready", timeout=30) as response:
                return response.status
        except urllib.error.HTTPError as error:
            return error.code

    def samples(self, name, **labels):
        return [
            sample.value
            for family in text_string_to_metric_families(self.scrape())
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def metric(self, name, **labels):
        """The sum of the samples of that name that have these labels."""
        return sum(self.samples(name, **labels))

    def pids(self):
        """The supervisor and everything that it has started."""
        return [self.process.pid, *(p.pid for p in psutil.Process(self.process.pid).children())]


class ProxyProcess(Daemon):
    """HAProxy with the shipped configuration, in front of up to three servers."""

    def __init__(self, program, folder, servers):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        environment = {"KEEPSIGHT_PROXY_LISTEN": self.address}
        for number in range(3):
            name = f"KEEPSIGHT_REPLICA_{number + 1}"
            if number < len(servers):
                address, ready = servers[number].address, servers[number].metrics_address
            else:  # absent, and on loopback, where the default is a host name
                address = ready = f"127.0.0.1:{free_port()}"
            environment |= {name: address, f"{name}_READY_PORT": ready.rpartition(":")[2]}
        configuration = Path(__file__).parents[2] / "deploy/haproxy/haproxy.cfg"
        super().__init__([program, "-f", configuration], Path(folder) / "proxy.log", environment)


class RedisProcess(Daemon):
    """A Redis that keeps nothing across a restart, unless it is told to save."""

    def __init__(self, program, folder):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis("127.0.0.1", self.port)
        options = ["--bind", "127.0.0.1", "--port", self.port, "--save", "", "--dir", folder]
        super().__init__([program, *options], Path(folder) / "redis.log")

    def kill(self):
        self.client.close()
        super().kill()
