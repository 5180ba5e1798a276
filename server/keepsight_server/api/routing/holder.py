"""Answers the questions that calls on any worker put to this worker's sessions."""

import asyncio
import logging
from collections import Counter
from contextlib import closing

from keepsight.relay.v1 import relay_pb2 as relayed
from keepsight.v1 import tracking_pb2 as pb

from ...errors import Reason, Refusal, internal_fault
from ...limits import MAX_IN_FLIGHT
from ...messages import requests, results
from ...runtime.interface import SessionMoving
from ...runtime.manager import SessionManager
from ...runtime.pictures import PictureMaker
from ...runtime.resources import WorkerResources
from ...runtime.runner import SessionRunner
from ...store import Key
from ...telemetry import metrics
from ...telemetry.logs import log
from .broadcast import Broadcast
from .switchboard import Switchboard


class Holder:
    def __init__(
        self, resources: WorkerResources, manager: SessionManager, switchboard: Switchboard
    ) -> None:
        self._resources = resources
        self._manager = manager
        self._switchboard = switchboard
        self._tasks: set[asyncio.Task[None]] = set()
        self._unanswered: Counter[tuple[Key, str]] = Counter()

    def on_question(self, question: relayed.Question) -> None:
        key = Key(question.principal, question.session_id)
        runner, kind = self._manager.find(key), question.WhichOneof("kind")
        if kind == "unsubscribe":
            if runner and isinstance(runner.audience, Broadcast):
                runner.audience.unsubscribe(question)
        elif runner is None:
            self._reply(question, relayed.Answer(not_here=relayed.NotHere()))
        elif kind == "subscribe":
            self._subscribe(runner, question)
        elif kind and self._unanswered[key, kind] >= MAX_IN_FLIGHT:
            busy = f"session {key.session_id!r} has {MAX_IN_FLIGHT} such calls waiting already"
            self._reply(question, _refusing(Refusal(Reason.SESSION_UNREACHABLE, busy)))
        elif kind:
            self._unanswered[key, kind] += 1
            task = asyncio.create_task(self._answer(runner, question, (key, kind)))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.remove)

    def _subscribe(self, runner: SessionRunner, question: relayed.Question) -> None:
        if question.subscribe.created_unix_us != runner.created_unix_us:
            self._reply(question, relayed.Answer(not_here=relayed.NotHere()))
            return
        broadcast = runner.audience
        if not isinstance(broadcast, Broadcast):
            broadcast = Broadcast(runner, question.principal, self._resources, self._switchboard)
        try:
            broadcast.subscribe(question)
        except Refusal as refusal:
            self._reply(question, _refusing(refusal))

    async def _answer(
        self, runner: SessionRunner, question: relayed.Question, queue: tuple[Key, str]
    ) -> None:
        try:
            if question.HasField("control"):
                answer = await self._control(runner, question.control)
            else:
                answer = await self._get_picture(runner, question.principal, question.get_picture)
        except SessionMoving:
            answer = relayed.Answer(not_here=relayed.NotHere())
        except Refusal as refusal:
            answer = _refusing(refusal)
        except Exception:
            log("call failed", logging.ERROR, session=question.session_id)
            answer = _refusing(internal_fault())
        self._unanswered -= Counter([queue])
        self._reply(question, answer)

    async def _control(self, runner: SessionRunner, request: pb.ControlRequest) -> relayed.Answer:
        command = requests.read_command(request.command)
        command = command._replace(command_id=0, request_id=request.request_id)
        result = await runner.control(command, requests.command_checksum(request.command))
        return relayed.Answer(command_result=results.command_result_message(result))

    async def _get_picture(
        self, runner: SessionRunner, principal: str, request: pb.GetPictureRequest
    ) -> relayed.Answer:
        frame_id = request.frame_id if request.HasField("frame_id") else None
        excerpt = await runner.excerpt(frame_id, request.allow_older)
        with closing(PictureMaker(self._resources, principal)) as maker:
            (picture,) = await maker.make(excerpt, [results.read_size(request.max_size)])
        self._resources.meter.add(metrics.PICTURES, "single")
        return relayed.Answer(picture=results.picture_message(picture))

    def _reply(self, question: relayed.Question, answer: relayed.Answer) -> None:
        self._switchboard.answer(question.reply_to, [question.call_id], answer)


def _refusing(refusal: Refusal) -> relayed.Answer:
    return relayed.Answer(error=results.error_message(refusal.failure))
