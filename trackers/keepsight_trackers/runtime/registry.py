"""Finds trackers by name: each module of `algorithms` is one, and sets `ALGORITHM`."""

import pkgutil
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from inspect import getdoc
from typing import Any

from keepsight_trackers import algorithms
from keepsight_trackers.algorithm import Algorithm
from keepsight_trackers.errors import UnknownTrackerError
from keepsight_trackers.parameters import ParameterInfo, describe

DEFAULT_TRACKER = "sentry"


@dataclass(frozen=True)
class TrackerInfo:
    name: str
    summary: str
    parameters: list[ParameterInfo]


@cache
def tracker_names() -> tuple[str, ...]:
    """Every tracker, the default first."""
    names = (module.name.replace("_", "-") for module in pkgutil.iter_modules(algorithms.__path__))
    return tuple(sorted(names, key=lambda name: (name != DEFAULT_TRACKER, name)))


def load_algorithm(name: str) -> type[Algorithm[Any]]:
    """Imports a tracker, which compiles its kernels or reads them from the cache."""
    if name not in tracker_names():
        raise UnknownTrackerError(
            f"unknown tracker {name!r:.80}; the valid ones are {', '.join(tracker_names())}"
        )
    return _imported(name)


@cache
def _imported(name: str) -> type[Algorithm[Any]]:
    module = import_module(f"{algorithms.__name__}.{name.replace('-', '_')}")
    algorithm: type[Algorithm[Any]] = module.ALGORITHM
    return algorithm


def describe_trackers() -> list[TrackerInfo]:
    loaded = {name: load_algorithm(name) for name in tracker_names()}
    return [
        TrackerInfo(name, (getdoc(kind) or "").partition("\n")[0], describe(kind.parameter_type))
        for name, kind in loaded.items()
    ]
