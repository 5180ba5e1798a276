"""Where a video is: in a local file, or at a URL."""

import errno
import os
import re
import ssl
import urllib.parse
import warnings
from pathlib import Path

import av
import certifi
from av.container import InputContainer

from keepsight_client.common.redaction import redact_url
from keepsight_client.errors import SourceError
from keepsight_client.sources.playlists import Playlist

_LOGIN = re.compile(r"[\w.-]+:.*@")
_LOGIN_THAT_ENDS_THE_HOST = re.compile(r"\w+://[^/:@]+:[^@]*[/?#][^@]*@")
_TLS_SCHEMES = ("https://", "rtsps://", "rtmps://")
_FORMATS_BUT_HLS = ",".join(av.formats_available - {"hls"})
_LOCAL_PLAYLIST_FORMATS = ("hls", "concat")
# A file's name in a line of an HLS playlist or of an FFmpeg concat list.
_LISTED_FILE = re.compile(r"""^\s*(?:file\s+|#.*URI=)?['"]?([^'"\n]*[^'"\s])""", re.MULTILINE)
# TCP loses no packets, and not measuring the frame rate opens a camera sooner.
_NETWORK_OPTIONS = {"rtsp_transport": "tcp", "fpsprobesize": "0"}
# Which options apply is known only once the protocol and any redirects are.
warnings.filterwarnings("ignore", category=av.error.UnusedOptionWarning, module=__name__)


class LocalFile:
    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self.path = path

    def open(self) -> InputContainer:
        # FFmpeg would read the start of a relative name such as "12:00.mp4" as a protocol.
        return av.open(str(self.path.absolute()))

    def files(self, format_name: str) -> list[Path]:
        """This file, and those that it names if it is a playlist."""
        if format_name not in _LOCAL_PLAYLIST_FORMATS:
            return [self.path]
        text = self.path.read_text(encoding="utf-8", errors="surrogateescape")
        listed = (self.path.parent / name for name in _LISTED_FILE.findall(text))
        return [self.path, *filter(os.path.isfile, listed)]

    def advice(self, error: av.FFmpegError) -> str:
        return ""


class Url:
    def __init__(self, url: str, timeout: float, tls_options: dict[str, str]) -> None:
        self.name = redact_url(url)
        self._url = url
        self._timeout = timeout
        # Plain HTTP gets the TLS options too, since it may redirect to HTTPS.
        self._options = _NETWORK_OPTIONS | tls_options
        self._verifies = tls_options["tls_verify"] == "1"
        if url.startswith(("http://", "https://")):
            self._options["format_whitelist"] = _FORMATS_BUT_HLS

    def open(self) -> InputContainer:
        try:
            return av.open(self._url, container_options=self._options, timeout=self._timeout)
        except av.FFmpegError as error:
            if "format_whitelist" not in self._options or error.errno != errno.EINVAL:
                raise
        tls = ssl.create_default_context(cafile=self._options.get("ca_file"))
        if not self._verifies:
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        return Playlist(self._url, self._timeout, tls).open()

    def advice(self, error: av.FFmpegError) -> str:
        """What to add to the message of a failure to open."""
        if _LOGIN_THAT_ENDS_THE_HOST.match(self._url):
            return "; in a password, write / ? # as %2F %3F %23"
        # FFmpeg gives no other sign of a refused certificate.
        if self._verifies and self._url.startswith(_TLS_SCHEMES) and error.errno == errno.EIO:
            return (
                "; its certificate may be for another name or from a private authority, which "
                "ca_file= (--source-ca) trusts"
            )
        return ""


Location = LocalFile | Url


def locate(
    text: str, timeout: float, ca_file: str | os.PathLike[str] | None, verify: bool
) -> Location:
    # The os.path calls never raise. Path's would for a long URL, and quote its password.
    if os.path.exists(text):  # noqa: PTH110
        return LocalFile(text, Path(text))
    if text.lower().startswith("file:"):
        return LocalFile(text, _path_of_file_url(text))
    if "://" in text:
        return Url(text, timeout, _tls_options(ca_file) if verify else {"tls_verify": "0"})
    if _LOGIN.match(text):
        raise SourceError("a camera's URL starts with rtsp:// or http://")
    return LocalFile(text, Path(text))


def _path_of_file_url(url: str) -> Path:
    """File managers write a space as %20, and FFmpeg takes the rest of the URL as it stands."""
    literal = re.sub(r"(?i)^file:(//(localhost(?=/))?)?", "", url)
    return Path(literal if os.path.exists(literal) else urllib.parse.unquote(literal))  # noqa: PTH110


def _tls_options(ca_file: str | os.PathLike[str] | None) -> dict[str, str]:
    if ca_file is not None:
        try:
            ssl.create_default_context(cafile=ca_file)
        except OSError as error:
            raise SourceError(f"cannot read a certificate from {ca_file}: {error}") from error
    # PyAV's FFmpeg looks for the system's authorities where only some systems keep them.
    return {"tls_verify": "1", "ca_file": os.fspath(ca_file or certifi.where())}
