"""`keepsight serve`, with workers that die on a frame that ends in POISON.

A frame that ends in SLOW stays in progress for a while. Each worker imports this file as it starts.
"""

import os
import signal
import time

from keepsight_server.media.stills import StillSource
from keepsight_server.process.supervisor import serve
from keepsight_server.settings import Settings

_picture = StillSource.picture


def picture(self, ready, *arguments):
    if ready.frame.data.endswith(b"SLOW"):
        time.sleep(1.5)
    if ready.frame.data.endswith(b"POISON"):
        time.sleep(0.3)  # a slow neighbour's frame is in progress by then
        os.kill(os.getpid(), signal.SIGKILL)
    return _picture(self, ready, *arguments)


StillSource.picture = picture

if __name__ == "__main__":
    serve(Settings())
