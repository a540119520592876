"""A process in a namespace that connects the test's sockets, so that the daemon takes it for the peer."""

import socket
import sys

from . import PATIENCE_SECONDS

PROGRAM = """
import os, socket, sys
test = socket.socket(fileno=0)
test.send(b"%d" % os.getpid())
while (message := socket.recv_fds(test, 200, 1))[0]:
    with socket.socket(fileno=message[1][0]) as connection:
        connection.connect(message[0])
    test.send(b"connected")
"""


class StandIn:
    def __init__(self, namespace):
        self._socket, theirs = socket.socketpair()
        self._socket.settimeout(PATIENCE_SECONDS)
        with theirs:
            self.child = namespace.popen([sys.executable, "-IS", "-c", PROGRAM], stdin=theirs)
        self.pid = int(self._socket.recv(100))

    def tell(self, daemon, line, *descriptors):
        """As an agent does, it leaves without hearing an answer."""
        with socket.socket(socket.AF_UNIX) as connection:
            socket.send_fds(self._socket, [bytes(daemon.agent_socket)], [connection.fileno()])
            assert self._socket.recv(100) == b"connected"
            socket.send_fds(connection, [line], descriptors)

    def close(self):
        self._socket.close()
        self.child.wait(PATIENCE_SECONDS)
