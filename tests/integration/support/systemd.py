"""Stand-ins for systemd's side of the log and of its sockets."""

import contextlib
import socket

# A wrapper that makes the daemon take its standard error for the journal.
AS_JOURNAL = ["sh", "-c", 'JOURNAL_STREAM=$(stat -L -c %d:%i /proc/self/fd/2) exec "$@"', "sh"]


def fill_socket(cleanup, receiver):
    """Queue empty datagrams until any sender has to wait. One sender may run out of its own buffer first."""
    sent = True
    while sent:
        sender, sent = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)), False
        with contextlib.suppress(BlockingIOError):
            while True:
                sender.sendto(b"", socket.MSG_DONTWAIT, receiver.getsockname())
                sent = True
