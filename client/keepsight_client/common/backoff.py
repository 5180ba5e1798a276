"""How long to pause between attempts to reconnect."""

import random
from collections.abc import Iterator


def backoff_delays(first: float, longest: float) -> Iterator[float]:
    """Yield doubling delays in seconds. Jitter spreads out cameras that were cut off together."""
    ceiling = first
    while True:
        yield random.uniform(ceiling / 2, ceiling)
        ceiling = min(ceiling * 2, longest)
