from contextlib import ExitStack

import pytest

from tests.support.stubs import Stream


@pytest.fixture
def dial():
    """Starts a Track call to a server, and cancels it after the test."""
    with ExitStack() as stack:
        yield lambda server, **options: stack.enter_context(Stream(server.address, **options))


@pytest.fixture
def stream(server, dial):
    """A new session on the shared server."""
    return dial(server).open()
