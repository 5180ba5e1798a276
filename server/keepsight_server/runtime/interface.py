"""What the API and the runtime say to each other."""

from enum import Enum, StrEnum, auto
from typing import NamedTuple, Protocol

from ..errors import Failure
from ..media.frames import EncodedFrame
from ..session.options import SessionOptions
from ..session.pending import Command
from ..session.results import CommandResult, FrameResult, Held, Resume
from ..session.saved import SessionRecord


class OpenMode(StrEnum):
    CREATE = auto()
    RESUME = auto()
    RECONNECT = auto()
    CREATE_OR_RESUME = auto()

    @property
    def may_create(self) -> bool:
        return self in (OpenMode.CREATE, OpenMode.CREATE_OR_RESUME)


class OpenRequest(NamedTuple):
    """Open, in the .proto file, describes each field."""

    session_id: str
    mode: OpenMode
    options: SessionOptions
    holder_id: str = ""
    last_result: FrameResult | None = None
    may_redirect: bool = False
    keyframe_lost: bool = False


class Opened(NamedTuple):
    resume: Resume
    record: SessionRecord


class Flush:
    """Asks for the results that wait for later video packets."""


class Finish(Enum):
    """What the sender wants done with the session, once it has no more to send."""

    KEEP = auto()
    DELETE = auto()


# A Failure stands for a message that made no sense. It is queued and then sent back, so that the
# answer keeps its place in the order.
Request = EncodedFrame | Command | Flush | Failure
Response = Opened | FrameResult | Held | CommandResult | Failure


class SenderGone(Exception):
    """The sender's call was cancelled, or its connection broke."""


class Sender(Protocol):
    """The client that feeds a session its frames, as the runner sees it."""

    @property
    def blocked_seconds(self) -> float:
        """For how long the client has not taken the response that is being written."""

    async def respond(self, response: Response) -> None:
        """Raises SenderGone."""


class SessionMoving(Exception):
    """The session is leaving this worker, or has only just come. Look it up and ask again."""


class Audience(Protocol):
    """A session's watchers, as the runner sees them. Neither call may wait."""

    def show(self, result: FrameResult) -> None: ...

    def on_session_left(self) -> None: ...
