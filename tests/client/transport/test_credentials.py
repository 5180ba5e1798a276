import pytest

from keepsight_cli.main import main
from keepsight_client import (
    TLS,
    AuthenticationError,
    Client,
    InvalidSettingsError,
    UnavailableError,
)
from tests.client.footage import JPEGS
from tests.support.certificates import make_certificates
from tests.support.servers import ServerProcess

TOKEN = "a-token-that-is-long-enough"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def guarded(files):
    tls = {"tls_cert": files.server_cert, "tls_key": files.server_key, "tls_client_ca": files.ca}
    with ServerProcess(files.ca.parent, tokens=f"alice:{TOKEN}", **tls) as server:
        yield server


def test_only_the_right_certificate_and_token_get_in(connect, guarded, files):
    tls = TLS(files.ca, files.client_cert, files.client_key, server_name="localhost")
    client = connect(guarded.address, tls=tls, token=f"{TOKEN}\n")
    with client.session() as session:
        assert session.track(JPEGS[0]).size == (320, 240)
        assert [each.id for each in client.list_sessions()] == [session.id]

    with pytest.raises(AuthenticationError):
        connect(guarded.address, tls=tls, token="wrong").session()
    for wrong in (False, True, TLS(files.ca)):
        with pytest.raises(UnavailableError, match="TLS"):
            connect(guarded.address, tls=wrong, token=TOKEN).list_sessions()


def test_the_command_line_takes_the_same_credentials(guarded, files, tmp_path, capsys):
    (tmp_path / "token").write_text(f"{TOKEN}\r\n", encoding="utf-8-sig")
    tls = f"--tls-ca={files.ca}", f"--tls-cert={files.client_cert}", f"--tls-key={files.client_key}"

    main(["sessions", f"--server={guarded.address}", f"--token-file={tmp_path}/token", *tls])

    assert capsys.readouterr().out.startswith("ID ")


def test_a_token_does_not_leave_the_machine_unencrypted():
    # Making a client dials nothing.
    with pytest.raises(InvalidSettingsError, match="unencrypted"):
        Client("tracker.invalid:50051", token=TOKEN)
    assert TOKEN not in repr(Client("tracker.invalid:50051", token=TOKEN, insecure=True))


def test_unusable_credentials_are_refused_without_being_shown(tmp_path):
    with pytest.raises(InvalidSettingsError) as caught:
        Client(token="two\nlines")
    assert "lines" not in str(caught.value)
    with pytest.raises(InvalidSettingsError, match=r"missing\.pem"):
        Client(tls=TLS(tmp_path / "missing.pem"))
    with pytest.raises(InvalidSettingsError, match="both"):
        Client(tls=TLS(certificate=tmp_path))
