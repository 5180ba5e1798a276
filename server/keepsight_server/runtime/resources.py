"""What all the sessions of one worker share."""

from dataclasses import dataclass

from ..settings import Settings
from ..store import StoreClient
from ..telemetry.metrics import Meter
from .compute import ComputePool
from .memory import MemoryBudget
from .shared_state import SharedState


@dataclass(frozen=True)
class WorkerResources:
    name: str
    """The worker as clients see it: HOST:PID."""
    relay_address: str
    """Where other workers reach it."""
    settings: Settings
    pool: ComputePool
    picture_pool: ComputePool
    """For the pictures that people look at, so that no frame waits for one."""
    memory: MemoryBudget
    store: StoreClient
    meter: Meter
    shared: SharedState
    index: int
    """This worker's place among the server's workers."""
