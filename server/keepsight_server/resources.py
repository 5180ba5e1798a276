"""What all the sessions of one worker share."""

from dataclasses import dataclass

from .compute import ComputePool
from .metrics import Meter
from .settings import Settings
from .store import StoreClient


@dataclass(frozen=True)
class Resources:
    name: str
    settings: Settings
    pool: ComputePool
    store: StoreClient
    meter: Meter
    peers: list[Meter]
    """Every worker's meter, this one's included."""
