"""The server crashes while its store is down, and comes back from the store's last save."""

import cv2
import numpy as np

from keepsight_client import Client, CommandLostError
from keepsight_trackers import Box
from tests.client.footage import BOXES, JPEGS

BLACK = cv2.imencode(".jpg", np.zeros((240, 320, 3), np.uint8))[1]
SCENERY, CORNER = (200, 10, 50, 50), (20, 180, 40, 40)


def test_lost_commands_are_sent_again_or_reported(start_server, redis_server):
    server = start_server(store=redis_server.url, resume_wait=0)
    with Client(server.address, timeout=120, reconnect_timeout=120) as client:
        seen, hidden, delayed = client.session(), client.session(), client.session()
        assert seen.add("removed", SCENERY).durable
        seen.track(JPEGS[0])
        redis_server.client.save()
        redis_server.kill()

        receipts = [seen.remove("removed"), seen.add("car", BOXES[1]), hidden.add("car", BOXES[0])]
        list(seen.stream(JPEGS[1:20]))
        receipts.append(seen.add("waiting", CORNER))
        list(hidden.stream([JPEGS[0], BLACK]))
        receipts.append(delayed.add("car", BOXES[0]))
        list(delayed.stream([b"noise"] * 3))
        assert not any(receipt.durable for receipt in receipts)
        server.kill()
        redis_server.start()
        server.start()

        replies = list(seen.stream(JPEGS[20:30]))
        assert replies[0].targets.keys() == {"car", "waiting"}
        assert replies[0].targets["waiting"].box == CORNER
        assert not any(reply.failed_commands for reply in replies)
        assert BOXES[29].iou(Box(*replies[-1].targets["car"].box)) > 0.6

        first, second = hidden.stream([BLACK, BLACK])
        (error,) = first.failed_commands
        assert (type(error), error.target_id) == (CommandLostError, "car")
        assert not second.failed_commands

        # Its own frame was bad, so the box still waits for the first good one.
        assert delayed.track(JPEGS[0]).targets["car"].box == tuple(BOXES[0])
