"""How a command reports a failure: one line on standard error."""

import sys


class CommandError(Exception):
    """A failure that the user can act on. It is shown as one line, with exit status 1."""


class UsageError(Exception):
    """Options that do not go together. It is shown as argparse's own errors are."""


def printable(text: str) -> str:
    """Escape control characters, so that a user's text cannot break a line or drive a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def report(message: object) -> None:
    """Print one line on standard error, with no URL's password."""
    text = str(message)
    if "://" in text:
        # Imported late, as the SDK would slow every `--help`.
        from keepsight_client.common.redaction import redact

        text = redact(text)
    print(f"keepsight: {printable(text)}", file=sys.stderr)
