"""The session that the viewer's own command is feeding."""

from dataclasses import dataclass

from keepsight_cli.viewer.playback import Playback


@dataclass(frozen=True)
class OwnSession:
    id: str
    title: str
    playback: Playback | None
    """A camera has none."""
