"""Frames from video files, cameras and image folders. Needs the `sources` extra."""

import os
from pathlib import Path

from keepsight_client.errors import SourceError

try:
    from keepsight_client.sources.base import Source
    from keepsight_client.sources.folder import ImageFolder
    from keepsight_client.sources.video import Video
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
) -> Source:
    """Open a video file, a folder of images, or an `rtsp://` or `http://` URL.

    `rate` is the frame rate of a source that does not state one, such as a folder (default 30).
    A camera that is silent for `timeout` seconds has dropped. It is redialled for
    `reconnect_timeout` seconds, by default for ever; one that cannot be opened now is an error.
    """
    # Path.is_dir would raise for a long URL, and quote its password.
    if os.path.isdir(location):  # noqa: PTH112
        return ImageFolder(Path(location), rate)
    return Video(os.fspath(location), rate, timeout, reconnect_timeout)
