"""The Python SDK of Keepsight, a gRPC object-tracking service."""

from keepsight_client.aio import AsyncClient, AsyncSession
from keepsight_client.blocking import Client, Session
from keepsight_client.catalog import ParameterInfo, SessionInfo, TrackerInfo
from keepsight_client.endpoint import TLS
from keepsight_client.errors import (
    AuthenticationError,
    DeadlineError,
    DuplicateTargetError,
    FrameNotAvailableError,
    InvalidBoxError,
    InvalidFrameError,
    InvalidRequestError,
    InvalidSettingsError,
    KeepsightError,
    LimitError,
    ServerError,
    SessionClosedError,
    SessionError,
    SessionExistsError,
    SessionNotFoundError,
    SessionSupersededError,
    SourceError,
    UnavailableError,
    UnknownTargetError,
)
from keepsight_client.frames import Frame
from keepsight_client.results import Box, Outcome, Receipt, Reply, Resume, State, Target, Timing

__all__ = [
    "TLS",
    "AsyncClient",
    "AsyncSession",
    "AuthenticationError",
    "Box",
    "Client",
    "DeadlineError",
    "DuplicateTargetError",
    "Frame",
    "FrameNotAvailableError",
    "InvalidBoxError",
    "InvalidFrameError",
    "InvalidRequestError",
    "InvalidSettingsError",
    "KeepsightError",
    "LimitError",
    "Outcome",
    "ParameterInfo",
    "Receipt",
    "Reply",
    "Resume",
    "ServerError",
    "Session",
    "SessionClosedError",
    "SessionError",
    "SessionExistsError",
    "SessionInfo",
    "SessionNotFoundError",
    "SessionSupersededError",
    "SourceError",
    "State",
    "Target",
    "Timing",
    "TrackerInfo",
    "UnavailableError",
    "UnknownTargetError",
]
