"""Runs the server from its environment variables alone."""

import sys

from pydantic import ValidationError

from .errors import StartupError
from .settings import Settings
from .supervisor import serve

if __name__ == "__main__":
    try:
        serve(Settings())
    except (StartupError, ValidationError) as error:
        sys.exit(f"error: {error}")
