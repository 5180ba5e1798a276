"""What other processes do with the cameras' sessions while the servers are struck."""

import itertools
import threading
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from keepsight_client import (
    Client,
    DuplicateTargetError,
    EndCause,
    Event,
    EventKind,
    Reply,
    Subscription,
    UnknownTargetError,
)

_BOX = (10, 190, 40, 40)
_COMMAND_PAUSE_SECONDS = 0.3
_EVENTS_PER_START = 20
_NAME_PREFIX = "console-"


class Console:
    """A watcher and an operator for each session, and one consumer of events that restarts."""

    def __init__(self, client: Client, session_ids: Sequence[str]) -> None:
        self._client = client
        self._session_ids = session_ids
        self._stop = threading.Event()
        self._threads = ThreadPoolExecutor(2 * len(session_ids) + 1)
        self._consumer = self._threads.submit(self._consume)
        self._watchers = [self._threads.submit(_watch, client.watch(x)) for x in session_ids]
        self._operators = [self._threads.submit(self._operate, each) for each in session_ids]

    def stop_commands(self) -> None:
        self._stop.set()
        for operator in self._operators:
            operator.exception()

    def cells(self, started_by_cameras: int, frame_count: int) -> dict[str, str]:
        """Call it once the sessions are closed."""
        commands = sum((each.result() for each in self._operators), Counter[str]())
        watched = sum((each.result() for each in self._watchers), Counter[str]())
        events = self._consumer.result()
        self._threads.shutdown()
        expected = started_by_cameras + commands["adds"]
        starts = [each for each in events if each.kind is EventKind.TARGET_STARTED]
        ends = [each for each in events if each.kind is EventKind.TARGET_ENDED]
        # A removal that was lost leaves its target for the session's close to end.
        left_over = sum(_is_operators(x) and x.cause is not EndCause.REMOVED for x in ends)
        return {
            "commands": f"{2 * commands['adds']:,}",
            "lost or done twice": str(commands["wrong"] + left_over),
            "targets": f"{expected:,}",
            "started events": f"{len(starts):,}",
            "ended events": f"{len(ends):,}",
            "out of turn": str(_count_out_of_turn(events)),
            "results watched": f"{watched['seen']:,}",
            "missed, and told": str(watched["missed"]),
            "missed, and not told": str(max(frame_count - watched["seen"] - watched["missed"], 0)),
            "watched twice": str(watched["twice"]),
        }

    def _operate(self, session_id: str) -> Counter[str]:
        """An add done twice is refused, and so is a removal done twice or after a lost add."""
        control, counts = self._client.control(session_id), Counter[str]()
        while not self._stop.wait(_COMMAND_PAUSE_SECONDS):
            name = f"{_NAME_PREFIX}{counts['adds']}"
            counts["adds"] += 1
            try:
                control.add(name, _BOX)
                self._stop.wait(_COMMAND_PAUSE_SECONDS)
                control.remove(name)
            except DuplicateTargetError, UnknownTargetError:
                counts["wrong"] += 1
        return counts

    def _consume(self) -> list[Event]:
        """Starts afresh from its cursor after every few events."""
        events: list[Event] = []
        open_ids, cursor = set(self._session_ids), None
        while open_ids:
            with self._client.events(after=cursor) as subscription:
                for event in itertools.islice(subscription, _EVENTS_PER_START):
                    cursor = event.cursor
                    if event.session_id in self._session_ids:
                        events.append(event)
                    if event.kind is EventKind.SESSION_CLOSED:
                        open_ids.discard(event.session_id)
                    if not open_ids:
                        break
        return events


def _watch(replies: Subscription[Reply]) -> Counter[str]:
    counts, seen = Counter[str](), set[int]()
    for reply in replies:
        counts["twice" if reply.frame_id in seen else "seen"] += 1
        counts["missed"] += reply.missed
        seen.add(reply.frame_id)
    return counts


def _is_operators(event: Event) -> bool:
    return (event.target_id or "").startswith(_NAME_PREFIX)


def _count_out_of_turn(events: Sequence[Event]) -> int:
    """Starts of targets that had started, ends of those that had not, and targets left open."""
    alive, count = set[tuple[str, str | None]](), 0
    for event in events:
        target = event.session_id, event.target_id
        if event.kind is EventKind.TARGET_STARTED:
            count += target in alive
            alive.add(target)
        elif event.kind is EventKind.TARGET_ENDED:
            count += target not in alive
            alive.discard(target)
    return count + len(alive)
