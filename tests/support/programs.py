"""Finds the outside programs that some tests drive."""

import importlib.util
import os
import shutil

import pytest


def require_program(name):
    """Returns the program's path. A missing one skips the test, or fails it in CI."""
    # Debian puts daemons such as haproxy outside an ordinary user's PATH.
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if path is None:
        _stop(f"{name} is not installed")
    return path


def require_package(name, remedy):
    if importlib.util.find_spec(name) is None:
        _stop(f"{name} is not installed: {remedy}")


def require_path(path, remedy):
    if not path.exists():
        _stop(f"{path.name} is missing: {remedy}")


def _stop(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
