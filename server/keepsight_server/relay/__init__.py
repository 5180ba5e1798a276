"""Carries messages between the workers that share a store."""

from ..settings import Settings
from .base import Relay
from .sockets import SocketRelay

__all__ = ["Relay", "new_relay"]


def new_relay(settings: Settings) -> Relay:
    url = settings.store.get_secret_value() if settings.store else "sqlite:///"
    if url.startswith("redis"):
        from .redis import RedisRelay  # slow to import, and most servers never need it

        return RedisRelay(url)
    return Relay() if url.endswith("/:memory:") else SocketRelay()
