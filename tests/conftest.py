"""Fixtures that start real servers."""

import signal
from contextlib import ExitStack

import pytest

from tests.support.programs import require_program
from tests.support.servers import RedisProcess, ServerProcess

# A shell's background jobs ignore Ctrl-C, and would pass that on to the programs under test.
signal.signal(signal.SIGINT, signal.default_int_handler)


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
