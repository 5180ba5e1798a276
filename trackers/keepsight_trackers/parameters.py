"""Declares, describes and checks a tracker's parameters. Every one is bounded."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, cast

from keepsight_trackers.errors import InvalidParameterError
from keepsight_trackers.runtime.snapshot import Stateful


@dataclass(frozen=True)
class Parameters(Stateful):
    """Base of each tracker's frozen dataclass, whose fields come from `parameter`."""


@dataclass(frozen=True)
class ParameterInfo:
    name: str
    default: bool | int | float
    minimum: bool | int | float
    maximum: bool | int | float
    description: str

    def checked(self, value: object) -> bool | int | float:
        kind = type(self.default)
        if isinstance(value, Real):
            number: Any = value
            if self.minimum <= number <= self.maximum and (kind is float or number % 1 == 0):
                return kind(number)
        noun = "a whole number" if kind is int else "a number"
        valid = "true or false" if kind is bool else f"{noun} from {self.minimum} to {self.maximum}"
        raise InvalidParameterError(f"{self.name} must be {valid}, not {value!r:.80}")


def parameter[Value: (bool, int, float)](
    default: Value, minimum: Value, maximum: Value, description: str
) -> Value:
    """A dataclass field. The description says what a value does to the result."""
    return field(default=default, metadata={"info": (default, minimum, maximum, description)})


def switch(default: bool, description: str) -> bool:
    return parameter(default, False, True, description)


def describe(kind: type[Parameters]) -> list[ParameterInfo]:
    return [ParameterInfo(entry.name, *entry.metadata["info"]) for entry in fields(kind)]


def build[P: Parameters](kind: type[P], values: Mapping[str, object]) -> P:
    known = {info.name: info for info in describe(kind)}
    for name in values:
        if name not in known:
            raise InvalidParameterError(
                f"unknown parameter {name!r:.80}; the valid ones are {', '.join(known)}"
            )
    return kind(**cast(Any, {name: known[name].checked(value) for name, value in values.items()}))
