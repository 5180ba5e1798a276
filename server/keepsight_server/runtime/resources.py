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
    settings: Settings
    pool: ComputePool
    memory: MemoryBudget
    store: StoreClient
    meter: Meter
    shared: SharedState
    index: int
    """This worker's place among the server's workers."""
