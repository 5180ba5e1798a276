"""Boxes that name their frame by its capture time, and what a target's result says."""

import asyncio

import cv2
import numpy as np
import pytest

from keepsight_client import AsyncClient, Frame, FrameNotAvailableError, InvalidRequestError
from tests.client.footage import BOXES, JPEGS, RATE, is_on_target

START = 1.8e9
FRAMES = [Frame(jpeg, START + index / RATE) for index, jpeg in enumerate(JPEGS)]


def test_add_and_correct_take_a_capture_time(session):
    session.add("moved", (200, 10, 50, 50))
    list(session.stream(FRAMES[:20]))
    session.add("car", BOXES[4], at_time=FRAMES[4].time + 0.01)
    session.correct("moved", BOXES[6], at_time=FRAMES[6].time - 0.01, forget=True)
    last = list(session.stream(FRAMES[20:]))[-1]
    assert [is_on_target(target.box, 39) for target in last.targets.values()] == [True, True]
    assert not any(target.catching_up for target in last.targets.values())


def test_a_time_that_names_no_frame_is_refused(session):
    session.track(FRAMES[0])
    with pytest.raises(FrameNotAvailableError, match="the newest is 1800000000"):
        session.add("car", BOXES[0], at_time=0.0)
    bad_times = [{"at_time": time} for time in (float("nan"), "now", 10**400)]
    for wrong in (*bad_times, {"at": 0, "at_time": START}):
        with pytest.raises(InvalidRequestError):
            session.add("car", BOXES[0], **wrong)


def test_a_capture_time_is_taken_by_an_async_session_that_opens_on_first_use(server):
    async def add_first():
        async with AsyncClient(server.address, connect_timeout=30) as client:
            return await client.session().add("car", BOXES[0], at_time=START)

    assert asyncio.run(add_first()).pending


def test_a_target_is_found_again_once(client):
    black = cv2.imencode(".jpg", np.zeros((240, 320, 3), np.uint8))[1]
    with client.session(end_on_exit=True) as session:
        session.add("car", BOXES[0])
        replies = list(session.stream([*JPEGS[:3], black, *JPEGS[4:12]]))
    cars = [reply.targets["car"] for reply in replies]
    seen_again = next(car for car in cars[4:] if not car.occluded)
    assert [car for car in cars if car.found_again] == [seen_again]
