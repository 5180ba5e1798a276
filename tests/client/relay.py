"""A TCP relay on loopback that a test can cut, stall and take away."""

import contextlib
import socket
import threading

from tests.support.servers import free_port


class Relay:
    def __init__(self, server_port):
        self.refusing = False
        self.flowing = threading.Event()
        self.flowing.set()
        self.connection_count = 0
        self._server_port = server_port
        self._sockets = []
        self._listener = socket.create_server(("127.0.0.1", free_port()))
        self.address = "{}:{}".format(*self._listener.getsockname())
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        while self._sockets:
            self._shut(self._sockets.pop())

    def close(self):
        self._shut(self._listener)
        self.flowing.set()
        self.cut()

    @staticmethod
    def _shut(end):
        with contextlib.suppress(OSError), end:
            end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while near := self._listener.accept()[0]:
                if self.refusing:
                    self._shut(near)
                    continue
                far = socket.create_connection(("127.0.0.1", self._server_port))
                self._sockets += [near, far]
                self.connection_count += 1
                for ends in ((near, far), (far, near)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink):
        with contextlib.suppress(OSError):
            while (data := source.recv(1 << 16)) and self.flowing.wait():
                sink.sendall(data)
        self._shut(sink)
