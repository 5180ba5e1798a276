"""The tuning clips that the shipped network was not trained on."""

from pathlib import Path

from keepsight_trackers.evaluation import Clip, find_clips

_HELD_OUT_STREET = "PETS09-S2L1"


def held_out_clips(root: Path) -> list[Clip]:
    """Every fourth clip of otb and of moving, by name, and one street."""
    streets = [clip for clip in find_clips(root / "street") if clip.name == _HELD_OUT_STREET]
    others = (sorted(find_clips(root / name), key=lambda c: c.name) for name in ("otb", "moving"))
    return streets + [clip for clips in others for clip in clips[3::4]]
