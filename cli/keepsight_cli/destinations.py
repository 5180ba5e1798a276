"""Refuses output paths that cannot or must not be written, before any work starts."""

import os
from pathlib import Path

from keepsight_cli.errors import CommandError


def check_destinations(*paths: Path | None, source: str | None = None) -> None:
    """Nothing is created or changed."""
    taken = [Path(source)] if source else []
    for path in filter(None, paths):
        folder = path.resolve().parent
        if path.is_dir():
            raise CommandError(f"cannot write {path}: it is a folder")
        if not folder.is_dir():
            raise CommandError(f"cannot write {path}: there is no folder {folder}")
        if not os.access(path if path.exists() else folder, os.W_OK):
            raise CommandError(f"cannot write {path}: permission denied")
        if any(_same_file(path, other) for other in taken):
            raise CommandError(f"cannot write {path}: this command already uses that file")
        taken.append(path)


def _same_file(one: Path, other: Path) -> bool:
    if os.path.exists(one) and os.path.exists(other):  # noqa: PTH110 (a long URL is no error)
        return one.samefile(other)
    return one.absolute() == other.absolute()
