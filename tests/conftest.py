"""Fixtures that start real servers."""

import signal
from contextlib import ExitStack

import loky
import pytest

from tests.support.programs import require_program
from tests.support.servers import RedisProcess, ServerProcess

# A shell's background jobs ignore Ctrl-C, and would pass that on to the programs under test.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_xdist_auto_num_workers():
    """Tests often wait for a server, so it takes one worker more to fill the cores."""
    return loky.cpu_count() + 1


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """One server for all tests that do not stop it. Its metrics count their frames too."""
    with ServerProcess(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def start_server(tmp_path):
    """Starts a server with the given settings. Those of one test share a store by default."""
    with ExitStack() as stack:
        yield lambda **settings: stack.enter_context(ServerProcess(tmp_path, **settings))


@pytest.fixture
def redis_server(tmp_path):
    with RedisProcess(require_program("redis-server"), tmp_path) as running:
        yield running
