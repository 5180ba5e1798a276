"""A camera is sent nothing, least of all its password, until its certificate has been checked."""

import base64
import http.server
import itertools

import pytest

from keepsight_client import SourceError
from keepsight_client.sources import open_source
from tests.client.cameras import PASSWORD, RtspCamera, serving, streaming
from tests.client.footage import PICTURES, RATE, write_video
from tests.support.certificates import make_certificates


@pytest.fixture
def certificates(tmp_path):
    return make_certificates(tmp_path)


@pytest.fixture
def requests():
    return []


@pytest.fixture
def camera(tmp_path, requests):
    video = write_video(tmp_path / "video.ts", pictures=PICTURES[:10])
    return streaming(video.read_bytes(), requests)


def gives_a_keyframe(url, **options):
    with open_source(url, timeout=30, **options) as source:
        return next(iter(source)).keyframe


def test_https_needs_a_trusted_authority(certificates, camera, requests):
    with serving(camera, (certificates.server_cert, certificates.server_key)) as url:
        with pytest.raises(SourceError, match="certificate") as caught:
            open_source(url, timeout=30)
        assert not requests
        assert PASSWORD not in str(caught.value)
        assert gives_a_keyframe(url, ca_file=certificates.ca)
        assert gives_a_keyframe(url, verify=False)


def test_a_certificate_for_another_name_is_refused(certificates, camera, requests):
    with (
        serving(camera, (certificates.client_cert, certificates.client_key)) as url,
        pytest.raises(SourceError, match="certificate"),
    ):
        open_source(url, timeout=30, ca_file=certificates.ca)
    assert not requests


def test_a_redirect_to_https_is_checked_too(certificates, camera, requests):
    class Redirect(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(302)
            self.send_header("Location", secure_url)
            self.end_headers()

    with (
        serving(camera, (certificates.server_cert, certificates.server_key)) as secure_url,
        serving(Redirect) as url,
    ):
        with pytest.raises(SourceError):
            open_source(url, timeout=30)
        assert not requests
        assert gives_a_keyframe(url, ca_file=certificates.ca)


@pytest.mark.parametrize("login", [f"admin:{PASSWORD}@", ""], ids=["login", "no login"])
def test_a_playlist_cannot_lead_to_an_unchecked_server(certificates, camera, requests, login):
    with serving(camera, (certificates.client_cert, certificates.client_key)) as impostor:
        playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{impostor}.ts\n".encode()
        trusted = certificates.server_cert, certificates.server_key
        with serving(streaming(playlist + b"#EXT-X-ENDLIST\n"), trusted) as url:
            url = f"https://{login}{url.partition('@')[2]}.m3u8"
            with pytest.raises(SourceError, match=r"playlist.*certificate"):
                open_source(url, timeout=30, ca_file=certificates.ca)
            assert not requests
            assert gives_a_keyframe(url, verify=False)


def test_a_playlist_is_read_whole_from_a_trusted_server_with_a_login(tmp_path, certificates):
    video = write_video(tmp_path / "video.ts", pictures=PICTURES[:10]).read_bytes()
    lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", "#EXTINF:1,", f"#EXT-X-BYTERANGE:{len(video)}@7"]
    playlist = "\n".join([*lines, "part.ts", "#EXT-X-ENDLIST\n"]).encode()
    files = {"/moved/list.m3u8": playlist, "/moved/part.ts": b"padding" + video}
    login = f"Basic {base64.b64encode(f'admin:{PASSWORD}'.encode()).decode()}"

    class Site(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            known = self.headers["Authorization"] == login
            start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
            body = files.get(self.path, b"")[start:] if known else b""
            self.send_response(200 if body else 302 if known else 401)
            self.send_header("WWW-Authenticate", 'Basic realm="camera"')
            self.send_header("Content-Type", "application/vnd.apple.mpegurl")
            self.send_header("Content-Length", str(len(body)))
            if known and not body:
                self.send_header("Location", "/moved/list.m3u8")
            self.end_headers()
            self.wfile.write(body)

    with (
        serving(Site, (certificates.server_cert, certificates.server_key)) as url,
        open_source(url, timeout=30, ca_file=certificates.ca) as source,
    ):
        assert len(list(source)) == 10


def test_a_playlist_cannot_name_a_local_file(tmp_path, certificates):
    video = write_video(tmp_path / "video.ts", pictures=PICTURES[:10])
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{video.as_uri()}\n#EXT-X-ENDLIST\n"
    trusted = certificates.server_cert, certificates.server_key
    with (
        serving(streaming(playlist.encode()), trusted) as url,
        pytest.raises(SourceError, match="not on https"),
    ):
        open_source(f"{url}.m3u8", timeout=30, ca_file=certificates.ca)


def test_a_live_playlist_is_followed_from_segment_to_segment(tmp_path, certificates):
    with (
        RtspCamera(tmp_path, certificates=certificates) as camera,
        open_source(camera.hls_url, timeout=60, ca_file=certificates.ca) as source,
    ):
        frames = list(itertools.islice(source, 5 * RATE))
    assert source.live
    assert len(frames) == 5 * RATE
    assert not any(frame.gap for frame in frames)


def test_rtsps_needs_a_trusted_authority(tmp_path, certificates):
    with RtspCamera(tmp_path, certificates=certificates) as camera:
        with pytest.raises(SourceError, match="certificate"):
            open_source(camera.tls_url, timeout=30)
        assert gives_a_keyframe(camera.tls_url, ca_file=certificates.ca)
        assert gives_a_keyframe(camera.tls_url, verify=False)


def test_an_unreadable_authority_is_named(tmp_path):
    with pytest.raises(SourceError, match=r"certificate from .*missing\.pem"):
        open_source("https://127.0.0.1:1/video", ca_file=tmp_path / "missing.pem")
