"""What all the sessions of one worker share."""

from dataclasses import dataclass

from .compute import ComputePool
from .memory import MemoryBudget
from .metrics import Meter
from .peers import Peers
from .settings import Settings
from .store import StoreClient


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
