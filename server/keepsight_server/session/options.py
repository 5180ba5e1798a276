"""The settings that a client chose for its session."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import Any, Self

from keepsight_trackers import (
    DEFAULT_LOST_TIMEOUT,
    DEFAULT_TRACKER,
    InvalidParameterError,
    TargetGroup,
    UnknownTrackerError,
)

from ..errors import Reason, Refusal
from ..limits import MAX_TARGETS, check_name

_ROTATIONS = (0, 90, 180, 270)


class Codec(StrEnum):
    IMAGES = auto()
    H264 = auto()
    H265 = auto()


@dataclass(frozen=True)
class SessionOptions:
    """SessionSettings, in the .proto file, describes each field. Bad values raise a Refusal."""

    tracker: str = DEFAULT_TRACKER
    parameters: Mapping[str, float] = field(default_factory=dict)
    codec: Codec = Codec.IMAGES
    rotation_degrees: int = 0
    keeps_latest: bool = False
    """A frame is skipped when a newer one is waiting."""
    lost_timeout_seconds: float = DEFAULT_LOST_TIMEOUT
    labels: Mapping[str, str] = field(default_factory=dict)
    end_on_exit: bool = False
    matching: Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.rotation_degrees not in _ROTATIONS:
            raise Refusal(Reason.INVALID_REQUEST, "the rotation must be 0, 90, 180 or 270")
        for key, value in self.labels.items():
            check_name("a label's key", key)
            check_name(f"label {key!r}", value)

    @property
    def quarter_turns(self) -> int:
        return _ROTATIONS.index(self.rotation_degrees)

    def new_group(self) -> TargetGroup:
        """Also checks the tracker and its parameters, which may mean compiling it."""
        try:
            return TargetGroup(
                self.tracker,
                self.parameters,
                self.lost_timeout_seconds,
                end_on_exit=self.end_on_exit,
                # The server's own limit is applied with each batch of detections.
                matching={"max_targets": MAX_TARGETS, **self.matching},
            )
        except UnknownTrackerError as error:
            raise Refusal(Reason.UNKNOWN_TRACKER, str(error)) from None
        except InvalidParameterError as error:
            raise Refusal(Reason.INVALID_PARAMETER, str(error)) from None

    def without_outdated_parameters(self) -> Self:
        """For stored options, whose tracker may no longer accept all that it once did."""
        return replace(
            self,
            parameters=self._accepted("parameters", self.parameters),
            matching=self._accepted("matching", self.matching),
        )

    def _accepted(self, argument: str, values: Mapping[str, float]) -> dict[str, float]:
        accepted = {}
        for name, value in values.items():
            alone: dict[str, Any] = {argument: {name: value}}
            with suppress(InvalidParameterError, UnknownTrackerError):
                TargetGroup(self.tracker, **alone)
                accepted[name] = value
        return accepted
