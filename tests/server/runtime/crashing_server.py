"""`keepsight serve`, with workers that die on a frame that ends in POISON.

A frame that ends in SLOW stays in hand for a while. Each worker imports this file as it starts.
"""

import os
import signal
import time

from keepsight_server.media.stills import Stills
from keepsight_server.process.supervisor import serve
from keepsight_server.settings import Settings

_picture = Stills.picture


def picture(self, frame, *arguments):
    if frame.data.endswith(b"SLOW"):
        time.sleep(1.5)
    if frame.data.endswith(b"POISON"):
        time.sleep(0.3)  # a slow neighbour's frame is in hand by then
        os.kill(os.getpid(), signal.SIGKILL)
    return _picture(self, frame, *arguments)


Stills.picture = picture

if __name__ == "__main__":
    serve(Settings())
