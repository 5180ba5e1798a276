"""Frames from video files, cameras and image folders. Needs the `sources` extra."""

import os

from keepsight_client.errors import SourceError

try:
    from keepsight_client.sources.base import Source
    from keepsight_client.sources.folder import ImageFolder
    from keepsight_client.sources.locations import LocalFile, locate
    from keepsight_client.sources.video import VideoSource
except ModuleNotFoundError as missing:
    raise ModuleNotFoundError(
        f"reading sources needs {missing.name}: install keepsight-client[sources]"
    ) from missing

__all__ = ["Source", "SourceError", "open_source"]


def open_source(
    location: str | os.PathLike[str],
    *,
    rate: float | None = None,
    timeout: float = 5.0,
    reconnect_timeout: float | None = None,
    ca_file: str | os.PathLike[str] | None = None,
    verify: bool = True,
) -> Source:
    """Open a video file, a folder of images, or an `rtsp(s)://` or `http(s)://` URL.

    `rate` is the frame rate of a source that does not state one, such as a folder (default 30).
    A camera that is silent for `timeout` seconds has dropped. It is redialled for
    `reconnect_timeout` seconds, by default for ever; one that cannot be opened now is an error.
    Over TLS, its certificate must come from a public authority, or from the one in `ca_file`.
    `verify=False` accepts any certificate, so the password may go to an impostor.
    """
    where = locate(os.fspath(location), timeout, ca_file, verify)
    if isinstance(where, LocalFile) and os.path.isdir(where.path):  # noqa: PTH112 (never raises)
        return ImageFolder(where.path, rate)
    return VideoSource(where, rate, reconnect_timeout)
