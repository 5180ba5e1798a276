"""The tuning clips that sentry is fitted on."""

from pathlib import Path

from keepsight_trackers.evaluation import Clip, find_clips

_HELD_OUT_STREET, _GRADED_STREET = "PETS09-S2L1", "MOT16-09"


def held_out_clips(root: Path) -> list[Clip]:
    """Those that the network was not trained on: every fourth of otb and moving, and a street."""
    streets = [clip for clip in find_clips(root / "street") if clip.name == _HELD_OUT_STREET]
    others = (sorted(find_clips(root / name), key=lambda c: c.name) for name in ("otb", "moving"))
    return streets + [clip for clips in others for clip in clips[3::4]]


def graded_clips(root: Path) -> list[Clip]:
    """The one tuning clip whose labels say when a target is covered. It is not held out."""
    return [clip for clip in find_clips(root / "street") if clip.name == _GRADED_STREET]
