"""TLS, mutual TLS, tokens, and what is refused at the start."""

import json

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from keepsight.v1 import tracking_pb2 as pb
from keepsight_server.api.access import Access
from keepsight_server.errors import StartupError
from keepsight_server.settings import Settings
from tests.support.certificates import make_certificates
from tests.support.servers import ServerProcess, free_port
from tests.support.stubs import START, TIMEOUT, call, channel_to

Status = grpc.StatusCode
TOKENS = "\ufeff# cameras\r\nalice: alice-old \r\n\r\nalice:alice-new\r\n"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return make_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def tls(files):
    return {"tls_cert": files.server_cert, "tls_key": files.server_key}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, tls):
    folder = tmp_path_factory.mktemp("guarded")
    (folder / "tokens").write_text(TOKENS)
    secrets = {"tokens_file": folder / "tokens", "tokens": "bob:bob-token"}
    with ServerProcess(folder, log_format="json", log_level="debug", **secrets, **tls) as server:
        yield server


@pytest.fixture
def bearer(files):
    credentials = grpc.ssl_channel_credentials(files.ca.read_bytes())
    return lambda token: {
        "credentials": credentials,
        "metadata": [("authorization", f"Bearer {token}")] if token else [],
    }


def status_of(*arguments, **options):
    try:
        call(*arguments, **options)
    except grpc.RpcError as error:
        return error.code()
    return Status.OK


def is_serving(address, credentials=None):
    with channel_to(address, credentials) as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), TIMEOUT)
    return answer.status == answer.SERVING


@pytest.mark.parametrize("token", [None, "wrong", "alice"])
def test_every_call_needs_a_known_token(guarded, dial, bearer, token):
    for method in ("ListTrackers", "ListSessions", "GetSession", "DeleteSession"):
        assert status_of(guarded.address, method, **bearer(token)) == Status.UNAUTHENTICATED
    assert dial(guarded, **bearer(token)).failure().code() == Status.UNAUTHENTICATED


def test_health_needs_no_token_and_plain_text_gets_nowhere(guarded, bearer):
    assert is_serving(guarded.address, bearer(None)["credentials"])
    assert status_of(guarded.address, "ListSessions") == Status.UNAVAILABLE


def test_a_principal_sees_only_its_own_sessions_with_any_of_its_tokens(guarded, dial, bearer):
    dial(guarded, **bearer("alice-old")).open("gate").add("a", START)
    bob = bearer("bob-token")
    assert not call(guarded.address, "ListSessions", **bob).sessions
    for method in ("GetSession", "DeleteSession"):
        assert status_of(guarded.address, method, session_id="gate", **bob) == Status.NOT_FOUND
    own = dial(guarded, **bob).open("gate", pb.OPEN_MODE_CREATE_OR_RESUME)
    assert own.opened.resume == pb.RESUME_CREATED
    own.finish(close=True)
    rotated = dial(guarded, **bearer("alice-new")).open("gate", pb.OPEN_MODE_RESUME)
    assert len(rotated.opened.targets) == 1


def test_logs_are_json_and_hold_no_secrets(guarded, dial, bearer):
    name = 'two\nlines "\x1b[31m'
    dial(guarded, **bearer("alice-new")).open(name).finish(close=True)
    events = [json.loads(line) for line in guarded.log().splitlines()]
    assert [e["message"] for e in events if e.get("session") == name] == [
        "session opened",
        "stream ended",
    ]
    assert not any(token in guarded.log() for token in ("alice-new", "alice-old", "bob-token"))


def test_certificates_name_principals_and_probes_need_none(start_server, dial, files, tls):
    probes = f"127.0.0.1:{free_port()}"
    server = start_server(tls_client_ca=files.ca, health_listen=probes, **tls)

    def holding(*parts):
        return grpc.ssl_channel_credentials(*(part.read_bytes() for part in (files.ca, *parts)))

    alice = holding(files.client_key, files.client_cert)
    bob = holding(files.other_client_key, files.other_client_cert)
    dial(server, credentials=alice).open()
    listings = [call(server.address, "ListSessions", credentials=each) for each in (alice, bob)]
    assert [len(listing.sessions) for listing in listings] == [1, 0]
    assert status_of(server.address, "ListSessions", credentials=holding()) == Status.UNAVAILABLE
    assert is_serving(probes)
    assert status_of(probes, "ListSessions") == Status.UNIMPLEMENTED


def test_exposure_is_refused_unless_it_is_safe_or_asked_for(files, tls):
    """Only the check runs: nothing listens."""
    exposed, token = {"listen": "0.0.0.0:50051"}, {"tokens": "alice:secret"}
    for unsafe, complaint in [({}, "authentication"), (tls, "authentication"), (token, "TLS")]:
        with pytest.raises(StartupError, match=f"without {complaint}.*--insecure"):
            Access(Settings(**exposed, **unsafe))
        Access(Settings(**exposed, **unsafe, insecure=True))
        Access(Settings(listen="localhost:50051", **unsafe))
    Access(Settings(**exposed, **tls, **token))
    Access(Settings(**exposed, **tls, tls_client_ca=files.ca))


def test_bad_secrets_stop_the_start_and_are_not_shown(files, tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "latin").write_text("zoé:hunter2\nzoë:hunter3", encoding="latin-1")
    for settings, complaint in [
        ({"tokens": "hunter2"}, "PRINCIPAL:TOKEN"),
        ({"tokens": "alice:hunter2  # until May"}, "one word"),
        ({"tokens_file": tmp_path / "latin"}, "not UTF-8"),
        ({"tokens": "alice:hunter2,bob:hunter2"}, "repeats"),
        ({"tokens": "alice:hunter2,alice:hunter2 read-only"}, "other rights"),
        ({"tokens": "alice:hunter2 readonly"}, "TOKEN read-only"),
        ({"tokens_file": tmp_path / "empty"}, "no tokens"),
        ({"tls_cert": files.server_cert}, "both"),
        ({"tls_cert": files.server_cert, "tls_key": files.client_key}, "certificate's own"),
    ]:
        with pytest.raises(StartupError, match=complaint) as caught:
            Access(Settings(**settings))
        assert "hunter2" not in str(caught.value)
