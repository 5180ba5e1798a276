"""A camera is sent nothing, least of all its password, until its certificate has been checked."""

import http.server

import pytest

from keepsight_client import SourceError
from keepsight_client.sources import open_source
from tests.client.cameras import PASSWORD, RtspCamera, serving, streaming
from tests.client.footage import PICTURES, write_video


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


def test_rtsps_needs_a_trusted_authority(tmp_path, certificates):
    with RtspCamera(tmp_path, certificates=certificates) as camera:
        with pytest.raises(SourceError, match="certificate"):
            open_source(camera.tls_url, timeout=30)
        assert gives_a_keyframe(camera.tls_url, ca_file=certificates.ca)
        assert gives_a_keyframe(camera.tls_url, verify=False)


def test_an_unreadable_authority_is_named(tmp_path):
    with pytest.raises(SourceError, match=r"certificate from .*missing\.pem"):
        open_source("https://127.0.0.1:1/video", ca_file=tmp_path / "missing.pem")
