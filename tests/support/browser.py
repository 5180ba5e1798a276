"""Chromium under Playwright, and the commands that serve the viewer."""

import os
import re
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.programs import require_program
from tests.support.servers import Daemon, free_port

PUBLIC_NAME = "cameras.test"
# The browser can reach this machine and nothing else.
_ONLY_LOOPBACK = f"MAP {PUBLIC_NAME} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

# Headless tabs are always visible, so the page is told otherwise.
_SET_HIDDEN = """(hidden) => {
  Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
  document.dispatchEvent(new Event("visibilitychange"));
}"""


@contextmanager
def chromium():
    """While it is open, this thread cannot call `asyncio.run`."""
    program = require_program("chromium")
    options = ["--disable-quic", "--no-proxy-server", f"--host-resolver-rules={_ONLY_LOOPBACK}"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=options)


def set_hidden(page, hidden):
    page.evaluate(_SET_HIDDEN, hidden)


class ViewerProcess(Daemon):
    """A `keepsight` command that serves the viewer. It is ready once it has printed its address."""

    def __init__(self, folder, *words, environment=None):
        self.port = free_port()
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("KEEPSIGHT_")}
        super().__init__(
            [sys.executable, "-m", "keepsight_cli", *words, "--listen", f"127.0.0.1:{self.port}"],
            Path(folder) / f"viewer-{self.port}.log",
            inherited | (environment or {}),
        )

    @property
    def url(self):
        found = re.search(r"Open (http\S+)\s", self.log())
        return found and found[1]

    def is_ready(self):
        return self.url and super().is_ready()
