"""The sizes and crop geometry that the network is trained with, and must be run with."""

from keepsight_trackers.box import Box

CROP = 112
"""Pixels along each side of the crop that the network sees."""
CELLS = 14
"""Cells along each side of the network's maps."""
FOREGROUND_CELLS = 2 * CELLS
GREY = 114
"""Is subtracted from every pixel, and fills what lies beyond the picture's edge."""

TEMPLATE_CELLS = 8
"""A template is a grid laid over a box. Its outermost cells lie just outside the box."""
TEMPLATE_SPAN = TEMPLATE_CELLS / (TEMPLATE_CELLS - 2)
KEY_CHANNELS = 32
IDENTITY_CHANNELS = 32
IDENTITY_STRIPES = 3
"""An embedding pools the identity channels over this many horizontal stripes of a box."""

# The channels of the network's maps. The four edges are distances in shares of the crop.
CENTRE, LEFT, TOP, RIGHT, BOTTOM, SAME, VISIBLE, OVERLAP = range(8)
MAP_CHANNELS = 8

CONTEXT = 2.5
"""The crop's side, in sides of the box."""
_SHAPE_POWER = 0.6


def crop_region(box: Box) -> Box:
    """The region that is shown for a box. A long box is partly evened out, to fill more cells."""
    side = box.side
    width = CONTEXT * side * (box.width / side) ** _SHAPE_POWER
    height = CONTEXT * side * (box.height / side) ** _SHAPE_POWER
    return Box.around(box.centre, width, height)
