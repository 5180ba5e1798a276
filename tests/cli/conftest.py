import signal
from typing import NamedTuple

import pytest

from keepsight_cli.main import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    def failed_with(self, cause):
        return self.status != 0 and self.err.count("\n") == 1 and cause in self.err


@pytest.fixture
def keepsight(server, capsys, monkeypatch, tmp_path):
    """Runs a command line in this process, in a scratch folder, against the shared server."""
    monkeypatch.setenv("KEEPSIGHT_SERVER", server.address)
    monkeypatch.setenv("GRPC_VERBOSITY", "NONE")
    monkeypatch.chdir(tmp_path)

    def run(*words):
        status = 0
        try:
            main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        return Run(status, *capsys.readouterr())

    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)
