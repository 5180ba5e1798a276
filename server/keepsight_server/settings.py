"""Every server setting. Each is also an environment variable: KEEPSIGHT_ and its name."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from .limits import MAX_TARGETS

OFF = "off"


def _existing(path: Path) -> Path:
    # Path.is_file would raise for a key given in place of its path, and quote it.
    if not os.path.isfile(path):  # noqa: PTH113
        raise ValueError("there is no such file; give its path, not its contents")
    return path


FilePath = Annotated[Path, AfterValidator(_existing)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="KEEPSIGHT_",
        env_ignore_empty=True,
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    listen: str = Field(default="127.0.0.1:50051", description="HOST:PORT for gRPC.")
    metrics_listen: str = Field(
        default="127.0.0.1:9464", description="HOST:PORT for HTTP /metrics and /ready, or 'off'."
    )
    health_listen: str = Field(
        default=OFF,
        description="HOST:PORT for gRPC health alone, without TLS, for probes; or 'off'.",
    )
    workers: int | None = Field(
        default=None, ge=1, le=1024, description="Worker processes. Default: one per usable CPU."
    )
    store: SecretStr | None = Field(
        default=None,
        description="sqlite:///PATH or redis://HOST:PORT. Default: SQLite in the state folder.",
    )
    redis_rewrite_interval: float = Field(
        default=60.0,
        ge=0,
        le=1e8,
        description="Least seconds between rewrites of Redis's files after deletes; 0 for none.",
    )

    tls_cert: FilePath | None = Field(
        default=None, description="PEM certificate chain. Turns TLS on."
    )
    tls_key: FilePath | None = Field(default=None, description="PEM key of that certificate.")
    tls_client_ca: FilePath | None = Field(
        default=None, description="PEM authority that must have signed each client's certificate."
    )
    tokens_file: FilePath | None = Field(
        default=None,
        description="File of bearer tokens, one PRINCIPAL:TOKEN a line. "
        "Add the word read-only after a token that may only look.",
    )
    tokens: SecretStr | None = Field(
        default=None,
        description="PRINCIPAL:TOKEN pairs, separated by commas. From the environment only.",
    )
    insecure: bool = Field(
        default=False,
        description="Listen beyond loopback without authentication, or with tokens but no TLS.",
    )

    max_sessions: int = Field(default=1000, ge=1, description="Open sessions, over all workers.")
    max_detached_sessions: int | None = Field(
        default=None,
        ge=1,
        description="One principal's stored sessions with no stream. "
        "Default: twice the open sessions' limit, and at least 20.",
    )
    memory_megabytes: int | None = Field(
        default=None,
        ge=1,
        description="Memory for one worker's sessions. Default: from the container or the machine.",
    )
    max_targets: int = Field(
        default=256, ge=1, le=MAX_TARGETS, description="Targets in one session."
    )
    max_watchers: int = Field(default=128, ge=1, le=1024, description="Watchers of one session.")
    history_seconds: float = Field(
        default=10.0, ge=0, le=60, description="How far back a late command can reach."
    )
    history_megabytes: int = Field(
        default=2048, ge=1, description="Memory for one session's recent frames, at most."
    )
    session_ttl: float = Field(
        default=600.0, ge=1, le=1e8, description="Seconds that a session with no stream is kept."
    )
    stall_timeout: float = Field(
        default=10.0, ge=1, le=1e8, description="Seconds with no frame until a session is stalled."
    )
    event_retention: float = Field(
        default=86400.0, ge=1, le=1e8, description="Seconds that an event is kept."
    )
    max_events: int = Field(
        default=100_000, ge=1, description="One principal's stored events; the oldest make way."
    )
    snapshot_interval: float = Field(
        default=5.0, ge=1, description="Seconds between snapshots of learned appearance."
    )
    resume_wait: float = Field(
        default=0.4,
        ge=0,
        description="Seconds that a resume waits for the former holder before fencing it off.",
    )
    drain_delay: float = Field(
        default=0.0,
        ge=0,
        description="Seconds between reporting not ready and ending streams, on SIGTERM.",
    )

    warm_trackers: str = Field(
        default="all",
        description="Trackers to compile before serving, separated by commas; 'all' or 'none'.",
    )
    log_format: Literal["text", "json"] = Field(default="text", description="text or json.")
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        default="info", description="debug, info, warning or error."
    )
