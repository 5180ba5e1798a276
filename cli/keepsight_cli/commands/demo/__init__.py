"""`keepsight demo`: track a drawn car through the service, and write the video."""

from keepsight_cli.commands.demo.command import configure, run

__all__ = ["configure", "run"]
