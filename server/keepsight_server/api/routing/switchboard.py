"""Sends questions and answers over the relay, and hands each answer to the calls that it names."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from keepsight.relay.v1 import relay_pb2 as relayed

from ...relay import Relay
from ...store import Key


class Switchboard:
    def __init__(self, relay: Relay) -> None:
        self.on_question: Callable[[relayed.Question], None] = lambda _: None
        self._relay = relay
        self._calls: dict[int, Callable[[relayed.Answer], None]] = {}
        self._call_ids = itertools.count(1)
        relay.on_message = self._receive

    @contextmanager
    def call(
        self, key: Key, on_answer: Callable[[relayed.Answer], None]
    ) -> Iterator[Callable[[str, relayed.Question], None]]:
        """Yields a function that puts a question about that session to the worker at an address."""
        call_id = next(self._call_ids)

        def ask(address: str, question: relayed.Question) -> None:
            question.reply_to, question.call_id = self._relay.address, call_id
            question.principal, question.session_id = key
            self._relay.send(address, relayed.Envelope(question=question).SerializeToString())

        self._calls[call_id] = on_answer
        try:
            yield ask
        finally:
            del self._calls[call_id]

    def answer(self, address: str, call_ids: list[int], answer: relayed.Answer) -> None:
        answer.call_ids[:] = call_ids
        self._relay.send(address, relayed.Envelope(answer=answer).SerializeToString())

    def _receive(self, message: bytes) -> None:
        envelope = relayed.Envelope.FromString(message)
        if envelope.HasField("question"):
            self.on_question(envelope.question)
            return
        answer = envelope.answer
        for call_id in answer.call_ids:
            if on_answer := self._calls.get(call_id):
                on_answer(answer)
