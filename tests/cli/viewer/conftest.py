import pytest
from playwright.sync_api import expect

from keepsight_client import Client
from tests.cli.viewer.pages import PATIENCE_MS
from tests.support.browser import ViewerProcess, chromium
from tests.support.servers import ServerProcess

TOKENS = "ann:ann-secret,ann:ann-looks read-only,bob:bob-secret"


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as running:
        yield running


@pytest.fixture
def open_page(browser):
    """Opens a URL in a new profile. A script's error or a breach of the policy fails the test."""
    contexts, faults = [], []

    def note_breach(message):
        if "Content Security Policy" in message.text or "Trusted" in message.text:
            faults.append(message.text)

    def open_url(url, **settings):
        settings = {"viewport": {"width": 1100, "height": 700}} | settings
        contexts.append(browser.new_context(**settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", faults.append)
        page.on("console", note_breach)
        page.goto(url)
        return page

    yield open_url
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture(scope="session")
def guarded_server(tmp_path_factory):
    """A server with tokens, whose cameras stall soon."""
    folder = tmp_path_factory.mktemp("guarded")
    with ServerProcess(folder, tokens=TOKENS, stall_timeout=1) as running:
        yield running


@pytest.fixture(scope="session")
def viewer(guarded_server, tmp_path_factory):
    """A viewer on loopback, with a token of its own."""
    words = "view", "--server", guarded_server.address
    folder, environment = tmp_path_factory.mktemp("viewer"), {"KEEPSIGHT_TOKEN": "ann-secret"}
    with ViewerProcess(folder, *words, environment=environment) as running:
        yield running


@pytest.fixture
def ann(guarded_server):
    with Client(guarded_server.address, token="ann-secret") as client:
        yield client
        for session in client.list_sessions():
            client.delete_session(session.id)


@pytest.fixture
def session(ann):
    """Its sender sends only what the test does."""
    return ann.session(session_id="gate")
