"""HLS playlists, recorded and live."""

import base64
import functools
import http.server
import itertools

import av
import pytest

from keepsight_client import SourceError
from keepsight_client.sources import open_source
from tests.client.cameras import PASSWORD, RtspCamera, serving, streaming
from tests.client.footage import PICTURES, RATE, add_video_stream, encode, write_video


@pytest.fixture(params=["https", "http"])
def identity(request, certificates):
    """The server's certificate and key, if it has any."""
    return (certificates.server_cert, certificates.server_key) if request.param == "https" else None


def test_a_playlist_is_read_whole_with_a_login(tmp_path, certificates, identity):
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
        serving(Site, identity) as url,
        open_source(url, timeout=30, ca_file=certificates.ca) as source,
    ):
        assert len(list(source)) == 10


@pytest.mark.parametrize("missing", [0, 2, 3])
def test_a_recording_with_a_missing_segment_is_an_error(tmp_path, certificates, missing, identity):
    segments = [f"#EXTINF:1,\n{index}.ts\n" for index in range(4)]
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n{''.join(segments)}#EXT-X-ENDLIST\n"
    (tmp_path / "video.m3u8").write_text(playlist)
    for index in {0, 1, 2, 3} - {missing}:
        write_video(tmp_path / f"{index}.ts", pictures=PICTURES[:10])
    site = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        serving(site, identity) as url,
        pytest.raises(SourceError, match="404"),
        open_source(f"{url}.m3u8", timeout=30, ca_file=certificates.ca) as source,
    ):
        list(source)


def test_an_encrypted_playlist_is_read_whole(tmp_path, certificates, identity):
    options = {"hls_enc": "1", "hls_enc_key_url": str(tmp_path / "key"), "hls_time": "0.2"}
    playlist = tmp_path / "video.m3u8"
    with av.open(playlist, "w", container_options=options | {"hls_list_size": "0"}) as output:
        stream = add_video_stream(output, "libx264", PICTURES[0], 0)
        for index, picture in enumerate(PICTURES):
            output.mux(encode(stream, picture, index))
        output.mux(stream.encode())
    playlist.write_text(playlist.read_text().replace(f"{tmp_path}/", ""))
    assert "METHOD=AES-128" in playlist.read_text()
    site = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with (
        serving(site, identity) as url,
        open_source(f"{url}.m3u8", timeout=30, ca_file=certificates.ca) as source,
    ):
        assert len(list(source)) == len(PICTURES)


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
