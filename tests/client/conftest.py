"""The `connect` and `client` fixtures run a test once with each of the two clients."""

import asyncio
import contextlib
import inspect

import pytest

from keepsight_client import AsyncClient, AsyncControl, AsyncSession, Client


class Awaited:
    """Gives AsyncClient or AsyncSession the blocking shape, by running each call to its end."""

    def __init__(self, runner, inner):
        self._runner, self._inner = runner, inner

    def __getattr__(self, name):
        member = getattr(self._inner, name)
        return (lambda *a, **k: self._finish(member(*a, **k))) if callable(member) else member

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._finish(self._inner.__aexit__(*exception))

    def _finish(self, result):
        if inspect.isasyncgen(result):
            return self._iterate(result)
        if isinstance(result, AsyncControl):
            return Awaited(self._runner, result)

        async def wait():
            return await result

        value = self._runner.run(wait())
        return Awaited(self._runner, value) if isinstance(value, AsyncSession) else value

    def _iterate(self, replies):
        try:
            while reply := self._finish(anext(replies, None)):
                yield reply
        finally:
            self._finish(replies.aclose())


@pytest.fixture(params=["Client", "AsyncClient"])
def connect(request):
    with asyncio.Runner() as runner, contextlib.ExitStack() as stack:

        def connect(address, **options):
            options = {"timeout": 150, "connect_timeout": 30} | options
            if request.param == "Client":
                return stack.enter_context(Client(address, **options))
            return stack.enter_context(Awaited(runner, AsyncClient(address, **options)))

        yield connect


@pytest.fixture
def client(connect, server):
    return connect(server.address)


@pytest.fixture
def session(client):
    with client.session() as session:
        yield session
