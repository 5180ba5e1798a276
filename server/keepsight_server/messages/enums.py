"""Pairs the server's enums with the protocol's, by the names of their members."""

from enum import StrEnum
from typing import Any

from google.protobuf.descriptor import EnumDescriptor


def short_names(enum: EnumDescriptor) -> dict[int, str]:
    """Maps the numbers of an enum to lower-case names without the enum's prefix."""
    unspecified, *values = enum.values
    prefix = unspecified.name.removesuffix("UNSPECIFIED")
    return {value.number: value.name.removeprefix(prefix).lower() for value in values}


class EnumMap[E: StrEnum]:
    def __init__(self, plain: type[E], protocol: EnumDescriptor) -> None:
        """Raises ValueError if the protocol has a member that the server lacks."""
        self.members = {number: plain(name) for number, name in short_names(protocol).items()}
        self.numbers: dict[E, Any] = {member: number for number, member in self.members.items()}
