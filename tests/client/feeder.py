"""A camera's own process, as other callers meet it: it goes on sending frames."""

import itertools
import threading

from keepsight_client import Client
from tests.client.footage import JPEGS, RATE
from tests.support.servers import wait_until

_THERE_AND_BACK = [*range(len(JPEGS)), *range(len(JPEGS) - 2, 0, -1)]


def picture_index(frame_id):
    return _THERE_AND_BACK[frame_id % len(_THERE_AND_BACK)]


class Feeder:
    """Sends the footage there and back on a thread. It fails the test if `track` ever raises."""

    def __init__(self, address, pause=0.02, token=None, **options):
        self.client = Client(address, token=token, timeout=150, reconnect_timeout=150)
        self.session = self.client.session(**options)
        self.id = self.session.id
        self.replies = {}
        self._pause = pause
        self._error = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.client.close()

    def stop(self):
        self._stopping.set()
        self._thread.join()
        if self._error:
            raise self._error

    def later_reply(self, count=2):
        """A reply to a frame that has not been sent yet."""
        frame_id = len(self.replies) + count
        return wait_until(lambda: self._error or self.replies.get(frame_id))

    def _run(self):
        try:
            for frame_id in itertools.count():
                jpeg = JPEGS[picture_index(frame_id)]
                self.replies[frame_id] = self.session.track(jpeg, time=frame_id / RATE)
                if self._stopping.wait(self._pause):
                    return
        except Exception as error:
            self._error = error
