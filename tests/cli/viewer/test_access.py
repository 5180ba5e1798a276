"""Who can reach what through the viewer, tried without a browser."""

import http.client
import json
import socket
from typing import NamedTuple

import pytest

from tests.client.footage import BOXES, JPEGS
from tests.support.browser import PUBLIC_NAME, ViewerProcess
from tests.support.certificates import make_certificates
from tests.support.servers import free_port

ADD = {"session": "gate", "action": "add", "target": "car", "box": BOXES[0]}
THUMBNAIL = "/api/thumbnail?session=gate&side=64"
FEED = "/api/feed?session=gate&side=64"
UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "a2VlcHNpZ2h0LXZpZXdlcg==",
}


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


def ask(viewer, path, body=None, **headers):
    """As the viewer's own page asks, but for `headers`, of which None leaves one out."""
    headers = {"Origin": f"http://127.0.0.1:{viewer.port}"} | headers
    connection = http.client.HTTPConnection("127.0.0.1", viewer.port, timeout=60)
    data = body if body is None or isinstance(body, bytes) else json.dumps(body)
    present = {name: value for name, value in headers.items() if value is not None}
    connection.request("GET" if body is None else "POST", path, data, present)
    response = connection.getresponse()
    answer = Answer(response.status, response.headers, response.read())
    connection.close()
    return answer


def cookie_for(viewer, token):
    return ask(viewer, "/api/sign-in", {"token": token}).headers["Set-Cookie"].partition(";")[0]


@pytest.fixture(scope="module")
def shared_viewer(guarded_server, tmp_path_factory):
    words = "view", "--server", guarded_server.address, "--allow-host", PUBLIC_NAME
    folder, environment = tmp_path_factory.mktemp("shared"), {"KEEPSIGHT_TOKEN": "ann-secret"}
    with ViewerProcess(folder, *words, environment=environment) as running:
        yield running


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9000", 200),
        ("[::1]:9000", 200),
        ("127.0.0.1", 200),
        ("other.test", 403),
        ("localhost.other.test:9000", 403),
        ("127.0.0.1.other.test", 403),
        ("0.0.0.0:9000", 403),
        ("", 403),
    ],
)
def test_only_this_machines_own_names_are_answered(viewer, host, status):
    for path in ("/", "/api/sessions"):
        assert ask(viewer, path, Host=host, Origin=None).status == status


@pytest.mark.parametrize("origin", ["http://other.test", "http://127.0.0.1:1", "null", None])
def test_another_site_can_neither_steer_nor_watch(viewer, session, origin):
    session.track(JPEGS[0])

    assert ask(viewer, "/api/command", ADD, Origin=origin).status == 403
    assert ask(viewer, FEED, Origin=origin, **UPGRADE).status == 403
    assert ask(viewer, THUMBNAIL, Origin=origin, **{"Sec-Fetch-Site": "same-site"}).status == 403
    assert not session.track(JPEGS[1]).targets
    assert ask(viewer, "/api/command", ADD).status == 200
    assert ask(viewer, FEED, **UPGRADE).status == 101


@pytest.mark.parametrize("path", ["/", "/static/js/main.js", "/api/sessions", "/missing"])
def test_every_answer_carries_the_policy(viewer, path):
    headers = ask(viewer, path).headers

    assert headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert headers["Cross-Origin-Resource-Policy"] == "same-origin"


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/command", b"{"),
        ("/api/command", ADD | {"action": "delete"}),
        ("/api/command", ADD | {"box": [1, 2]}),
        ("/api/command", ADD | {"frameId": "-1"}),
        ("/api/command", ADD | {"frameId": str(1 << 64)}),
        ("/api/command", ADD | {"target": "\ud800"}),
        ("/api/playback", {"paused": True}),
        ("/api/sign-in", {"token": "two words"}),
        ("/api/thumbnail?session=gate&side=0", None),
        ("/api/thumbnail", None),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(viewer, session, path, body):
    session.track(JPEGS[0])

    answer = ask(viewer, path, body)

    assert answer.status == 400
    assert json.loads(answer.body)["message"]


def test_a_shared_viewer_lends_nobody_its_own_token(shared_viewer, session):
    session.track(JPEGS[0])
    requests = [("/api/sessions", None), (THUMBNAIL, None), ("/api/command", ADD)]

    def statuses(cookie):
        return [ask(shared_viewer, *request, Cookie=cookie).status for request in requests]

    assert statuses(None) == [401, 401, 401]
    assert statuses(f"keepsight-127-0-0-1-{shared_viewer.port}=ann-secret") == [401, 401, 401]
    assert statuses(cookie_for(shared_viewer, "bob-secret")) == [200, 404, 404]
    assert statuses(cookie_for(shared_viewer, "ann-looks")) == [200, 200, 403]
    cookie = cookie_for(shared_viewer, "ann-secret")
    assert statuses(cookie) == [200, 200, 200]
    ask(shared_viewer, "/api/sign-out", {}, Cookie=cookie)
    assert statuses(cookie) == [401, 401, 401]


def test_a_feed_needs_a_sign_in_and_ends_with_it(shared_viewer, session):
    session.track(JPEGS[0])
    host, cookie = f"127.0.0.1:{shared_viewer.port}", cookie_for(shared_viewer, "ann-secret")

    def open_feed(**more):
        headers = {"Host": host, "Origin": f"http://{host}"} | UPGRADE | more
        lines = [f"GET {FEED} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        connection = socket.create_connection(("127.0.0.1", shared_viewer.port), 60)
        connection.sendall("\r\n".join([*lines, "", ""]).encode())
        return connection

    def read_until(connection, text):
        received = b""
        while text not in received:
            piece = connection.recv(1 << 16)
            assert piece
            received += piece
        return received

    with open_feed() as stranger, open_feed(Cookie=cookie) as visitor:
        assert b"gate" not in read_until(stranger, b"UNAUTHENTICATED")
        read_until(visitor, b'"type": "frame"')
        ask(shared_viewer, "/api/sign-out", {}, Cookie=cookie)
        read_until(visitor, b"UNAUTHENTICATED")


def test_a_malformed_request_is_not_quoted_in_the_log(shared_viewer):
    assert ask(shared_viewer, "/", Cookie="a-private-key" * 1000).status == 400
    assert "a-private-key" not in shared_viewer.log()


def test_the_viewers_certificate_lets_nobody_in(start_server, keepsight, tmp_path):
    """Such a server takes any word for a token, and names the caller by the certificate."""
    files = make_certificates(tmp_path)
    address = f"127.0.0.1:{free_port()}"
    words = ["view", "--server", address, "--allow-host", PUBLIC_NAME, "--tls-ca", files.ca]
    words += ["--tls-cert", files.client_cert, "--tls-key", files.client_key]
    tls = {"tls_cert": files.server_cert, "tls_key": files.server_key, "tls_client_ca": files.ca}

    with ViewerProcess(tmp_path, *words) as started_first:
        start_server(listen=address, warm_trackers="none", **tls)
        answer = ask(started_first, "/api/sign-in", {"token": "any-word"})

    assert (answer.status, answer.headers["Set-Cookie"]) == (400, None)
    assert keepsight(*words).failed_with("no tokens to sign in with")
    assert keepsight(*words, "--no-sign-in").failed_with("rights of the viewer's own")


def test_without_sign_in_a_shared_viewer_serves_a_server_with_no_tokens(server, tmp_path):
    words = "view", "--server", server.address, "--allow-host", PUBLIC_NAME, "--no-sign-in"
    with ViewerProcess(tmp_path, *words) as viewer:
        assert ask(viewer, "/api/sessions", Host=PUBLIC_NAME, Origin=None).status == 200
        assert ask(viewer, "/api/sessions", Host="other.test", Origin=None).status == 403
        assert b"takes no tokens" in ask(viewer, "/api/sign-in", {"token": "a-token"}).body
        assert viewer.stop() == 0


def test_settings_that_would_expose_or_cannot_work_are_refused(
    keepsight, guarded_server, viewer, monkeypatch
):
    everywhere = "view", "--listen", "0.0.0.0:0"

    assert keepsight(*everywhere).failed_with("no tokens to sign in with")
    assert keepsight(*everywhere, "--server", guarded_server.address).failed_with("without HTTPS")
    open_to_all = *everywhere, "--no-sign-in", "--server", guarded_server.address
    assert keepsight(*open_to_all).failed_with("wants tokens")
    assert keepsight("view", "--https-cert", "a.pem").failed_with("needs both")
    assert keepsight("view", "--https-cert", "a", "--https-key", "b").failed_with("PEM files")
    assert keepsight("view", "--listen", "8750").failed_with("not HOST:PORT")
    assert keepsight("view", "--listen", f"127.0.0.1:{viewer.port}").failed_with("cannot listen")
    assert keepsight("demo", "--listen", "127.0.0.1:0").failed_with("needs --view")
    assert keepsight("demo", "--view", "--listen", "0.0.0.0:0").failed_with("only on loopback")
    monkeypatch.setenv("KEEPSIGHT_TOKEN", "ann-secret")
    assert keepsight(*everywhere, "--no-sign-in").failed_with("rights of the viewer's own")
