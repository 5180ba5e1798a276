"""Finds the outside programs that some tests drive."""

import os
import shutil

import pytest


def require_program(name):
    """Returns the program's path. A missing one skips the test, or fails it in CI."""
    # Debian puts daemons such as haproxy outside an ordinary user's PATH.
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop(f"{name} is not installed")
    return path
