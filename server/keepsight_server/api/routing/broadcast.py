"""Sends one session's results to its watchers, from the worker that holds it."""

import asyncio
import logging
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from time import monotonic

from keepsight.relay.v1 import relay_pb2 as relayed
from keepsight.v1 import tracking_pb2 as pb

from ...errors import Refusal, too_many_watchers
from ...limits import MAX_IN_FLIGHT, MAX_PREVIEW_RATE
from ...media.pictures import Picture
from ...messages.results import fill_frame_result, picture_message, read_size
from ...runtime.interface import SessionMoving
from ...runtime.pictures import PictureMaker
from ...runtime.resources import WorkerResources
from ...runtime.runner import SessionRunner
from ...session.results import FrameResult
from ...telemetry import metrics
from ...telemetry.logs import log
from .switchboard import Switchboard

_DEFAULT_PREVIEW_RATE = 5.0
_LAPSE_SECONDS = 10.0  # for a subscription whose worker has died, and so does not renew it


class _Subscriber:
    def __init__(self, question: relayed.Question) -> None:
        request = question.subscribe.request
        self.address, self.call_id = question.reply_to, question.call_id
        self.renewed_at = self.preview_due_at = monotonic()
        self.wants_previews = request.HasField("previews")
        self.max_size = read_size(request.previews.max_size)
        rate = request.previews.max_rate or _DEFAULT_PREVIEW_RATE
        self._interval = 1 / min(rate, MAX_PREVIEW_RATE)

    def take_preview_turn(self, now: float) -> bool:
        if now < self.preview_due_at:
            return False
        # Turns are counted from when they were due, or waiting for a frame would lower the rate.
        self.preview_due_at = max(self.preview_due_at, now - self._interval / 2) + self._interval
        return True


class Broadcast:
    """It is the runner's audience while anyone subscribes. Otherwise the session pays nothing.

    A preview is made on another thread. The results for watchers of previews wait behind it, so
    that they stay in order, and those for the others do not.
    """

    def __init__(
        self,
        runner: SessionRunner,
        principal: str,
        resources: WorkerResources,
        switchboard: Switchboard,
    ) -> None:
        self._runner = runner
        self._principal = principal
        self._resources = resources
        self._switchboard = switchboard
        self._subscribers: dict[tuple[str, int], _Subscriber] = {}
        self._plain: list[_Subscriber] = []
        self._previewing: list[_Subscriber] = []
        self._maker: PictureMaker | None = None
        self._preview_task: asyncio.Task[None] | None = None
        self._in_preview: FrameResult | None = None
        self._behind_preview: deque[FrameResult] = deque(maxlen=MAX_IN_FLIGHT)
        self._lapse_timer = asyncio.get_running_loop().call_later(_LAPSE_SECONDS, self._drop_lapsed)
        runner.audience = self

    def subscribe(self, question: relayed.Question) -> None:
        """Starts or renews a subscription. Raises a Refusal."""
        if subscriber := self._subscribers.get((question.reply_to, question.call_id)):
            subscriber.renewed_at = monotonic()
            return
        if len(self._subscribers) >= (limit := self._resources.settings.max_watchers):
            raise too_many_watchers(question.session_id, limit)
        subscriber = self._subscribers[question.reply_to, question.call_id] = _Subscriber(question)
        self._regroup()
        request, sequence = question.subscribe.request, self._runner.frame_count
        replayed = []
        if request.HasField("after_sequence") or request.recent:
            recent = self._runner.recent_results()
            replayed = [each for each in recent if each.sequence > request.after_sequence]
        if replayed and not request.HasField("after_sequence"):
            sequence = replayed[0].sequence - 1
        self._send([subscriber], relayed.Answer(watching=pb.Watching(sequence=sequence)))
        for result in replayed:
            self._send([subscriber], _answer(result))

    def unsubscribe(self, question: relayed.Question) -> None:
        self._subscribers.pop((question.reply_to, question.call_id), None)
        self._regroup()

    def show(self, result: FrameResult) -> None:
        if self._plain:
            self._send(self._plain, _answer(result))
        if self._previewing:
            self._show_with_preview(result)

    def on_session_left(self) -> None:
        for result in filter(None, (self._in_preview, *self._behind_preview)):
            self._send(self._previewing, _answer(result))
        self._send(self._subscribers.values(), relayed.Answer(not_here=relayed.NotHere()))
        self._subscribers.clear()
        self._regroup()

    def _show_with_preview(self, result: FrameResult) -> None:
        if self._in_preview:
            self._behind_preview.append(result)
            return
        now = monotonic()
        due = [x for x in self._previewing if result.shows_targets and x.take_preview_turn(now)]
        if due:
            self._in_preview = result
            self._preview_task = asyncio.create_task(self._preview(result, due))
        else:
            self._send(self._previewing, _answer(result))

    async def _preview(self, result: FrameResult, due: list[_Subscriber]) -> None:
        sizes = list({each.max_size for each in due})
        pictures: list[Picture] = []
        try:
            with suppress(Refusal, SessionMoving):  # the result then goes without a picture
                excerpt = await self._runner.excerpt(result.frame_id, allow_older=False)
                self._maker = self._maker or PictureMaker(self._resources, self._principal)
                pictures = await self._maker.make(excerpt, sizes)
        except Exception:
            log("preview failed", logging.ERROR, principal=self._principal)
        self._resources.meter.add(metrics.PICTURES, "preview", len(pictures))
        for size, picture in zip(sizes, pictures, strict=False):
            self._send((each for each in due if each.max_size == size), _answer(result, picture))
        self._send((x for x in self._previewing if not (pictures and x in due)), _answer(result))

        self._in_preview = None
        while len(self._behind_preview) > 1:
            self._send(self._previewing, _answer(self._behind_preview.popleft()))
        if self._behind_preview:
            self._show_with_preview(self._behind_preview.pop())

    def _drop_lapsed(self) -> None:
        oldest = monotonic() - _LAPSE_SECONDS
        self._subscribers = {k: x for k, x in self._subscribers.items() if x.renewed_at > oldest}
        self._lapse_timer = asyncio.get_running_loop().call_later(_LAPSE_SECONDS, self._drop_lapsed)
        self._regroup()

    def _regroup(self) -> None:
        self._plain = [each for each in self._subscribers.values() if not each.wants_previews]
        self._previewing = [each for each in self._subscribers.values() if each.wants_previews]
        if not self._previewing:
            self._stop_previews()
        if not self._subscribers:
            self._lapse_timer.cancel()
            self._runner.audience = None

    def _stop_previews(self) -> None:
        if self._preview_task:
            self._preview_task.cancel()
        if self._maker:
            self._maker.close()
        self._maker = self._preview_task = self._in_preview = None
        self._behind_preview.clear()

    def _send(self, subscribers: Iterable[_Subscriber], answer: relayed.Answer) -> None:
        """Each worker gets one message, however many of the watchers it has."""
        call_ids: dict[str, list[int]] = {}
        for each in subscribers:
            call_ids.setdefault(each.address, []).append(each.call_id)
        for address, ids in call_ids.items():
            self._switchboard.answer(address, ids, answer)


def _answer(result: FrameResult, picture: Picture | None = None) -> relayed.Answer:
    response, answer = pb.WatchResponse(), relayed.Answer()
    fill_frame_result(response.frame_result, result)
    message = answer.result
    message.sequence, message.frame_id = result.sequence, result.frame_id
    message.response = response.SerializeToString()
    if picture:
        message.picture = pb.WatchResponse(picture=picture_message(picture)).SerializeToString()
    return answer
