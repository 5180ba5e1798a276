"""Cameras on loopback."""

import contextlib
import http.server
import itertools
import json
import ssl
import subprocess
import threading
import time

import av

from tests.client.footage import JPEGS, PICTURES, RATE, add_video_stream, encode
from tests.support.programs import require_program
from tests.support.servers import free_port

PASSWORD = "hunter2-secret"


class RtspCamera:
    """A real mediamtx, whose viewers need the password.

    `draw(index)` gives each picture. By default that is a still of the drawn scene.
    """

    def __init__(self, folder, b_frames=0, certificates=None, draw=lambda _: PICTURES[0]):
        self._program = require_program("mediamtx")
        self._port = free_port()
        self._b_frames, self._draw = b_frames, draw
        self._certificates, self._tls_port, self._hls_port = certificates, free_port(), free_port()
        self._settings = folder / "mediamtx.yml"
        self._settings.write_text(json.dumps(self._configuration()))
        self.url = f"rtsp://viewer:{PASSWORD}@127.0.0.1:{self._port}/door"
        self.tls_url = f"rtsps://viewer:{PASSWORD}@127.0.0.1:{self._tls_port}/door"
        self.hls_url = f"https://viewer:{PASSWORD}@127.0.0.1:{self._hls_port}/door/index.m3u8"

    def __enter__(self):
        self._process = subprocess.Popen(
            [self._program, self._settings], cwd=self._settings.parent, stdout=subprocess.DEVNULL
        )
        self._stopped, publishing = threading.Event(), threading.Event()
        self._publisher = threading.Thread(target=self._publish, args=(publishing,))
        self._publisher.start()
        if not publishing.wait(60):
            self.__exit__()
            raise TimeoutError("mediamtx did not start")
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._publisher.join()
        self._process.kill()
        self._process.wait()

    def _configuration(self):
        tls = self._certificates and {
            "rtspEncryption": "optional",
            "rtspsAddress": f"127.0.0.1:{self._tls_port}",
            "rtspServerCert": str(self._certificates.server_cert),
            "rtspServerKey": str(self._certificates.server_key),
            "hls": True,
            "hlsEncryption": True,
            "hlsAddress": f"127.0.0.1:{self._hls_port}",
            "hlsServerCert": str(self._certificates.server_cert),
            "hlsServerKey": str(self._certificates.server_key),
        }
        return {
            "rtspAddress": f"127.0.0.1:{self._port}",
            "rtspTransports": ["tcp"],
            **dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False),
            **(tls or {}),
            "authInternalUsers": [
                {"user": "any", "permissions": [{"action": "publish"}]},
                {"user": "viewer", "pass": PASSWORD, "permissions": [{"action": "read"}]},
            ],
            "paths": {"door": {}},
        }

    def _publish(self, publishing):
        url = f"rtsp://127.0.0.1:{self._port}/door"
        while not self._stopped.wait(0.1):
            with (
                contextlib.suppress(av.FFmpegError),
                av.open(url, "w", "rtsp", container_options={"rtsp_transport": "tcp"}) as output,
            ):
                stream = add_video_stream(output, "libx264", self._draw(0), self._b_frames)
                output.start_encoding()
                publishing.set()
                for index in itertools.count():
                    output.mux(encode(stream, self._draw(index), index))
                    if self._stopped.wait(1 / RATE):
                        return


@contextlib.contextmanager
def mjpeg_camera(frames_per_connection):
    """Serves the scene over HTTP, hanging up after so many frames. Yields its URL."""
    unsent = iter(JPEGS)

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            jpegs = list(itertools.islice(unsent, frames_per_connection))
            self.send_response(200 if jpegs else 503)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            with contextlib.suppress(OSError):
                for jpeg in jpegs:
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}"
                    self.wfile.write(head.encode() + b"\r\n\r\n" + jpeg + b"\r\n")
                    time.sleep(1 / RATE)

        def log_message(self, *_):
            pass

    with serving(Handler) as url:
        yield url


@contextlib.contextmanager
def serving(handler, certificate=None):
    """Serves HTTPS if given the files of a certificate and its key."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        scheme = "https" if certificate else "http"
        try:
            yield f"{scheme}://admin:{PASSWORD}@127.0.0.1:{server.server_port}/video"
        finally:
            server.shutdown()


def streaming(data, requests=None):
    """A handler that sends the bytes as an endless stream would, and notes each request."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if requests is not None:
                requests.append(self.path)
            self.send_response(200)
            self.end_headers()
            with contextlib.suppress(OSError):
                self.wfile.write(data)

        def log_message(self, *_):
            pass

    return Handler
