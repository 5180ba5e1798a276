"""What all the sessions of one worker share."""

from dataclasses import dataclass

from ..settings import Settings
from ..store import StoreClient
from ..telemetry.metrics import Meter
from .compute import ComputePool
from .memory import MemoryBudget
from .shared_state import Peers


@dataclass(frozen=True)
class Resources:
    name: str
    settings: Settings
    pool: ComputePool
    memory: MemoryBudget
    store: StoreClient
    meter: Meter
    peers: Peers
    index: int
    """This worker's place among its peers."""
