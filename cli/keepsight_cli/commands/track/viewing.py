"""`--view`: streams the source while a browser shows it."""

import argparse
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from keepsight_cli.viewer.launch import session_viewer
from keepsight_cli.viewer.own_session import OwnSession
from keepsight_cli.viewer.playback import Playback
from keepsight_client import Frame, Reply, Session
from keepsight_client.sources import Source


@contextmanager
def viewed_replies(
    arguments: argparse.Namespace,
    server: str,
    session: Session,
    source: Source,
    frames: Iterable[Frame],
    frame_count: int | None,
) -> Iterator[Generator[Reply]]:
    """A camera is live at once. A file waits on its first picture until a visitor plays it."""
    if source.live:
        own = OwnSession(session.id, source.name, playback=None)
        stream: AbstractContextManager[Generator[Reply]] = closing(session.stream(frames))
    else:
        playback = Playback(frame_count / source.rate if frame_count else None, paused=True)
        own = OwnSession(session.id, Path(source.name).name or source.name, playback)
        stream = playback.stream(session, frames)
    with session_viewer(arguments, server, own) as url, stream as replies:
        print(f"Open {url}\nDraw a box there. Ctrl-C stops.", file=sys.stderr)
        yield replies
