"""`keepsight track`: follow boxes through a file, folder or camera."""

from keepsight_cli.commands.track.command import run
from keepsight_cli.commands.track.options import configure

__all__ = ["configure", "run"]
