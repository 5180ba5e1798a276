"""Finds labelled clips under a folder, laid out as their data sets are published."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from natsort import natsorted

from .errors import EvaluationError
from .footage import Footage
from .labels import Truth, read_mot_targets, read_single_target

_SINGLE_TARGET_LABELS = "groundtruth_rect*.txt"
_MOT_LABELS = "gt/gt.txt"
# OTB labels these from a later image on, and says so only on its web page.
_UNLABELLED_LEAD = {("David", 770, 471): 299}  # (name, images, label rows): images to skip


@dataclass(frozen=True)
class Clip:
    """`set_name` is the name of the folder that holds the clip's own."""

    set_name: str
    name: str
    footage: Footage
    targets: tuple[Truth, ...]

    def __str__(self) -> str:
        return f"{self.set_name}/{self.name}"

    @property
    def target_frames(self) -> int:
        """How many boxes a tracker has to give: the size of the job."""
        return sum(map(len, self.targets))

    def first(self, frames: int) -> Clip:
        """The same clip with only the first frames of each target."""
        return replace(self, targets=tuple(target.first(frames) for target in self.targets))


def find_clips(root: Path) -> list[Clip]:
    """Every clip with a target in `root`, which may be a clip, a set or a folder of sets."""
    if not root.is_dir():
        raise EvaluationError(f"{root} is not a folder")
    clips: dict[str, Clip] = {}
    for folder in _labelled_folders(Path(os.path.normpath(root.absolute()))):
        clip = _read_clip(folder)
        if str(clip) in clips:
            raise EvaluationError(f"{root} holds two clips called {clip}; evaluate them apart")
        if clip.targets:
            clips[str(clip)] = clip
    if not clips:
        raise EvaluationError(
            f"no labelled target under {root}: a clip's folder needs groundtruth_rect.txt, "
            f"or {_MOT_LABELS} with someone in view for 50 frames"
        )
    return list(clips.values())


def _labelled_folders(folder: Path) -> Iterator[Path]:
    if (folder / _MOT_LABELS).is_file() or any(folder.glob(_SINGLE_TARGET_LABELS)):
        yield folder
        return
    for child in natsorted(folder.glob("[!.]*/")):
        yield from _labelled_folders(child)


def _read_clip(folder: Path) -> Clip:
    footage = Footage.find(folder)
    if (folder / _MOT_LABELS).is_file():
        targets = read_mot_targets(folder / _MOT_LABELS, footage.width, footage.height)
    else:
        targets = _read_single_targets(folder)
    rows = max((target.stop for target in targets), default=0)
    lead = _UNLABELLED_LEAD.get((folder.name, len(footage.images), rows), 0)
    footage = replace(footage, images=footage.images[lead:])
    if 0 < len(footage.images) < rows:
        raise EvaluationError(
            f"{folder} has labels for {rows} frames but {len(footage.images)} images"
        )
    # An archive unpacked into a folder of its own name gives David/David/img.
    holder = folder.parent.parent if folder.parent.name == folder.name else folder.parent
    return Clip(holder.name, folder.name, footage, tuple(targets))


def _read_single_targets(folder: Path) -> list[Truth]:
    """OTB gives a clip with two targets groundtruth_rect.1.txt and groundtruth_rect.2.txt."""
    numbered = natsorted(folder.glob("groundtruth_rect.[0-9]*.txt"))
    files = {path.suffixes[0][1:]: path for path in numbered}
    files = files or {"1": folder / "groundtruth_rect.txt"}
    targets = [truth for name, path in files.items() for truth in read_single_target(path, name)]
    if not targets:
        raise EvaluationError(f"the label file in {folder} holds no box")
    return targets
