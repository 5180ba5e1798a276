"""Which clips sentry is tuned and fitted on, and which are held out."""

from pathlib import Path

from keepsight_trackers.evaluation import Clip, find_clips

_HELD_OUT_STREET = "TUD-Campus"


def tuning_and_held_out(root: Path) -> tuple[list[Clip], list[Clip]]:
    """Held out are every fourth clip of otb and of moving, by name, and one street."""
    tuning: list[Clip] = []
    held_out: list[Clip] = []
    for set_name in ("otb", "street", "moving"):
        clips = sorted(find_clips(root / set_name), key=lambda clip: clip.name)
        for index, clip in enumerate(clips):
            held = clip.name == _HELD_OUT_STREET if set_name == "street" else index % 4 == 3
            (held_out if held else tuning).append(clip)
    return tuning, held_out
