"""What users may set."""

from dataclasses import dataclass

from keepsight_trackers.parameters import Parameters, parameter, switch


@dataclass(frozen=True)
class SentryParameters(Parameters):
    adaptation: float = parameter(
        1.0, 0.1, 4.0, "Scales all learning. Higher follows a changing look, and drifts sooner."
    )
    colour_weight: float = parameter(
        0.5, 0.0, 1.0, "Higher makes the search for a lost target go more by its colours."
    )
    flag_below: float = parameter(
        0.4, 0.0, 0.5, "The confidence under which a target is reported as occluded."
    )
    caution: float = parameter(
        0.0, -3.0, 5.0, "Higher asks for a closer likeness before a lost target counts as found."
    )
    search: bool = switch(True, "Looks farther afield when in doubt. Off, only around the box.")
    foreground: bool = switch(True, "Prefers what moves against the scenery. Off, goes by look.")
    resize: bool = switch(True, "Follows the target's size. Off, the box keeps its first size.")
