"""Prepares a process for tracking."""

import cv2
import threadpoolctl

from keepsight_trackers.runtime.registry import load_algorithm, tracker_names


def warm_up(*names: str) -> None:
    """Compiles or loads the kernels of the named trackers, or of all, ahead of the first frame."""
    for name in names or tracker_names():
        load_algorithm(name)


def use_one_thread() -> None:
    """Stops OpenCV and BLAS from spreading work this small over threads, which only costs CPU."""
    import scipy.linalg  # noqa: F401  # SciPy has its own BLAS, and only a loaded one can be limited.

    cv2.setNumThreads(1)
    threadpoolctl.threadpool_limits(1)
