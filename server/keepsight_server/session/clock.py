"""The time of day, for what outlives a worker. Frames have their own clock, the `Timeline`."""

import time


def now_unix_us() -> int:
    return time.time_ns() // 1000


def seconds_since(unix_us: int) -> float:
    """It is never negative, though another machine's clock may be ahead."""
    return max(time.time() - unix_us / 1e6, 0.0)
