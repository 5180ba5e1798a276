"""How long to pause between attempts to reconnect."""

import random
import time
from collections.abc import Iterator

from keepsight_client.errors import KeepsightError, UnavailableError

FIRST_REDIAL_SECONDS = 0.02
MAX_REDIAL_SECONDS = 1.0


def backoff_delays(first: float, longest: float) -> Iterator[float]:
    """Yield doubling delays in seconds. Jitter spreads out cameras that were cut off together."""
    ceiling = first
    while True:
        yield random.uniform(ceiling / 2, ceiling)
        ceiling = min(ceiling * 2, longest)


class Retries:
    """The attempts to get through one outage of the server."""

    def __init__(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds
        self._delays = backoff_delays(FIRST_REDIAL_SECONDS, MAX_REDIAL_SECONDS)

    def delay_after(self, error: KeepsightError) -> float:
        """Raises the error if it is final, or if the time is up."""
        if not isinstance(error, UnavailableError) or time.monotonic() >= self._deadline:
            raise error
        return next(self._delays)
