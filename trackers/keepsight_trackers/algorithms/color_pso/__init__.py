"""A background-suppressed colour model and a HOG filter, searched by a particle swarm."""

from keepsight_trackers.algorithms.color_pso.tracker import ColorPso

ALGORITHM = ColorPso
