"""How a command reports a failure: one line on standard error."""

import sys


class CommandError(Exception):
    """A failure that the user can act on. It is shown as one line, with exit status 1."""


def printable(text: str) -> str:
    """Escape control characters, so that a user's text cannot break a line or drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def report(message: object) -> None:
    """Print one line on standard error."""
    print(f"keepsight: {printable(str(message))}", file=sys.stderr)
