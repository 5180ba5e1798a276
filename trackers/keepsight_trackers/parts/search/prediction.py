"""Where a tracker with a small search region should look."""

from keepsight_trackers.algorithm import Context
from keepsight_trackers.box import Box


def cautious_prediction(context: Context) -> Box:
    """Half the predicted step, which serves a target that goes on and one that bounces back."""
    if context.unseen:
        return context.predicted
    return context.predicted.toward(context.previous, 0.5)
