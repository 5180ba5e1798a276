"""Fetches an HLS playlist, and what it names, on FFmpeg's behalf.

FFmpeg would check the segments' servers against authorities that most systems keep elsewhere,
whatever the caller trusts. It would also pass over a recording's missing segments in silence.
"""

import base64
import http.client
import io
import ssl
import urllib.error
import urllib.parse
import urllib.request

import av
from av.container import InputContainer

from keepsight_client.common.redaction import redact_url
from keepsight_client.errors import SourceError

_LARGEST_SEGMENT = 2**28
_ENCRYPTED = "crypto+"


class Playlist:
    def __init__(self, url: str, timeout: float, tls: ssl.SSLContext) -> None:
        self._name, self._url, self._timeout = redact_url(url), url, timeout
        self._schemes = ("https://",) if url.startswith("https://") else ("http://", "https://")
        self._failed = self._complete = False
        self._logins = urllib.request.HTTPPasswordMgrWithDefaultRealm()
        self._opener = urllib.request.build_opener(
            urllib.request.HTTPSHandler(context=tls),
            urllib.request.HTTPCookieProcessor(),
            urllib.request.HTTPDigestAuthHandler(self._logins),
            urllib.request.HTTPBasicAuthHandler(self._logins),
        )

    def open(self) -> InputContainer:
        _, redirected = self._fetch(self._url, {})  # The names in a playlist are relative to this.
        return av.open(
            redirected,
            format="hls",
            container_options={"http_persistent": "0"},
            timeout=self._timeout,
            io_open=self._open_part,
        )

    def _open_part(self, url: str, flags: int, options: dict[str, str]) -> io.BytesIO:
        """FFmpeg goes on asking after a failure, and PyAV would print every error but the last."""
        if self._failed:
            return io.BytesIO()
        try:
            body, _ = self._fetch(url.removeprefix(_ENCRYPTED), options)
        except SourceError:
            self._failed = True
            raise
        encrypted = body and url.startswith(_ENCRYPTED)
        return io.BytesIO(_decrypted(body, options) if encrypted else body)

    def _fetch(self, url: str, options: dict[str, str]) -> tuple[bytes, str]:
        """The body, and the URL that it came from."""
        if not url.startswith(self._schemes):
            raise SourceError(f"{self._name} names a segment that is not on {self._schemes[0]}")
        headers = {}
        if "end_offset" in options:
            headers["Range"] = f"bytes={options['offset']}-{int(options['end_offset']) - 1}"
        try:
            request = urllib.request.Request(self._without_login(url), headers=headers)
            with self._opener.open(request, timeout=self._timeout) as response:
                body = response.read(_LARGEST_SEGMENT + 1)
        except (http.client.HTTPException, ValueError) as error:
            cause = type(error).__name__  # Its message may quote a token in the URL.
        except OSError as error:
            # A live playlist names segments that have expired, or that stand for a gap.
            status = error.code if isinstance(error, urllib.error.HTTPError) else None
            if status == http.HTTPStatus.NOT_FOUND and not self._complete:
                return b"", url
            cause = str(error)
        else:
            if len(body) <= _LARGEST_SEGMENT:
                if body.startswith(b"#EXTM3U"):
                    self._complete = b"#EXT-X-ENDLIST" in body and b"#EXT-X-GAP" not in body
                return body, response.url
            cause = f"a segment is over {_LARGEST_SEGMENT >> 20} MiB"
        raise SourceError(f"cannot fetch from the playlist {self._name}: {cause}")

    def _without_login(self, url: str) -> str:
        """The login is kept, and given only to its own server when that asks."""
        parts = urllib.parse.urlsplit(url)
        login, _, host = parts.netloc.rpartition("@")
        if login:
            user, _, password = map(urllib.parse.unquote, login.partition(":"))
            self._logins.add_password(None, f"{parts.scheme}://{host}", user, password)
        return parts._replace(netloc=host).geturl()


def _decrypted(segment: bytes, options: dict[str, str]) -> bytes:
    """FFmpeg decrypts only what it reads from a URL."""
    url = f"{_ENCRYPTED}data:video/mp2t;base64,{base64.b64encode(segment).decode()}"
    secret = {name: options[name] for name in ("key", "iv")}
    with av.open(url, format="data", container_options=secret) as plain:
        return b"".join(map(bytes, plain.demux()))
