"""Refuses output paths that cannot or must not be written, before any work starts."""

import mimetypes
import os
from collections.abc import Iterable
from pathlib import Path

from keepsight_cli.errors import CommandError


def check_destinations(*paths: Path | None, inputs: Iterable[Path | str | None] = ()) -> None:
    """`inputs` are the files that the command reads. Nothing is created or changed."""
    taken = [Path(each) for each in inputs if each]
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


def check_not_media(path: Path | None) -> None:
    """For text output. A playlist or a pattern such as %04d.jpg reads files that we cannot list."""
    kind = (mimetypes.guess_type(path.name)[0] or "") if path else ""
    if path and path.exists() and kind.startswith(("image/", "video/")):
        raise CommandError(f"cannot write {path}: the rows would replace a picture or a video")


def _same_file(one: Path, other: Path) -> bool:
    if one.exists():
        return other.exists() and one.samefile(other)
    return one.name == other.name and one.resolve() == other.resolve()
