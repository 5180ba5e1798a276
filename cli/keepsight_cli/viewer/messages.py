"""The JSON that the page receives. Frame ids go as text, since JavaScript rounds large numbers."""

import json
import struct
import time
from typing import Any

from keepsight_cli.viewer.own_session import OwnSession
from keepsight_cli.viewer.playback import Playback
from keepsight_client import (
    AuthenticationError,
    Event,
    KeepsightError,
    Picture,
    Reply,
    SessionInfo,
    Target,
    UnavailableError,
)

Json = dict[str, Any]


def session_json(session: SessionInfo, own_session: OwnSession | None) -> Json:
    own = own_session if own_session and own_session.id == session.id else None
    return {
        "id": session.id,
        "title": own.title if own else session.id,
        "playback": own and own.playback and playback_json(own.playback),
        "tracker": session.tracker,
        "labels": sorted(session.labels.items()),
        "created": session.created,
        "connected": session.connected,
        "stalled": session.stalled,
        "rate": session.frame_rate,
        "lastFrameAge": session.last_frame_age,
        "frameCount": session.frame_count,
        "targetCount": session.target_count,
    }


def playback_json(playback: Playback) -> Json:
    return {"paused": playback.paused, "duration": playback.duration}


def target_json(target: Target) -> Json:
    return {
        "id": target.id,
        "label": target.label,
        "origin": target.origin,
        "box": [round(value, 2) for value in target.box],
        "confidence": round(target.confidence, 3),
        "state": "CATCHING_UP" if target.catching_up else target.state,
        "occluded": target.occluded,
    }


def event_json(event: Event) -> Json:
    target = {"id": event.target_id, "label": event.label, "origin": event.origin}
    return {
        "id": event.cursor,
        "kind": event.kind,
        "time": event.time,
        "age": max(time.time() - event.time, 0),  # a visitor's own clock may be far off
        "cause": event.cause,
        "target": target if event.target_id else None,
    }


def problem_json(error: KeepsightError) -> Json:
    reason = error.reason
    if isinstance(error, UnavailableError):
        reason = "SERVER_UNREACHABLE"
    elif isinstance(error, AuthenticationError):
        reason = reason or "UNAUTHENTICATED"
    return {"reason": reason or "REFUSED", "message": str(error)}


def frame_message(reply: Reply, picture: Picture) -> bytes:
    """The length of a JSON header in four bytes, that header, and the JPEG."""
    frame = {
        "type": "frame",
        "id": str(reply.frame_id),
        "time": reply.time,
        "size": picture.frame_size,
        "targets": [target_json(target) for target in reply.targets.values()],
    }
    header = json.dumps(frame).encode()
    return b"".join((struct.pack(">I", len(header)), header, picture.jpeg))
