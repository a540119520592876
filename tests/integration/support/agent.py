"""The client's side of agent.sock, and tables made by hand. The layout is that of src/wire/table.h."""

import contextlib
import fcntl
import json
import mmap
import os
import socket
import struct

from .client import Client

GREETING = b'{"version":1,"agent":"native"}\n'
SEALS = fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW


def pools_line(*pools):
    return json.dumps({"version": 1, "pools": pools}).encode() + b"\n"


def connect(path):
    return Client(path).connect()


def hang_up(connection):
    """Return the daemon's refusals, once it has dealt with all that was sent."""
    answers = b""
    with connection, contextlib.suppress(ConnectionResetError):
        connection.shutdown(socket.SHUT_WR)
        while chunk := connection.recv(1 << 16):
            answers += chunk
    return [json.loads(line)["error"] for line in answers.splitlines()]


def tell(path, data, descriptors=()):
    """Send on a new connection, and return the refusals."""
    connection = connect(path)
    with contextlib.suppress(BrokenPipeError, ConnectionResetError):
        sent = socket.send_fds(connection, [data], descriptors) if descriptors else 0
        connection.sendall(data[sent:])
    return hang_up(connection)


class Table:
    MAGIC = 0x6d656d6d6f6e5442
    SIZE = 8006344
    MAX_SITES = 1 << 15
    MAX_NODES = 1 << 18

    # Offsets
    CONTROL = 16
    ENTRY_COUNTS = 56
    MODULES = 2760
    PATHS = MODULES + 1024 * 40
    SITES = PATHS + (256 << 10) + 4096 * 24
    NODES = SITES + MAX_SITES * 40

    def __init__(self, size=SIZE, seals=SEALS, magic=MAGIC, version=1, name="table", meant_for=None):
        self.fd = os.memfd_create(name, os.MFD_ALLOW_SEALING)
        os.ftruncate(self.fd, size)
        fcntl.fcntl(self.fd, fcntl.F_ADD_SEALS, seals)
        self.memory = mmap.mmap(self.fd, size)
        struct.pack_into("=QIIQII", self.memory, 0, magic, version, 0, 512 << 10, 200, 1)
        if meant_for:
            self.write(self.PATHS, f"\0socket\0{meant_for}/agent/agent.sock".encode())

    def write(self, offset, data):
        self.memory[offset:offset + len(data)] = data

    def fill(self, path, parents, sites):
        """One module; node N has the address N, and the parent `parents[N]`; a site is (node, live bytes)."""
        self.write(self.PATHS, path)
        self.write(self.MODULES, struct.pack("=IH", 0, len(path)))
        self.write(self.NODES, b"".join(struct.pack("=QI12x", *node) for node in enumerate(parents)))
        self.write(self.SITES, b"".join(struct.pack("=I4xQQ16x", node, size, 1024) for node, size in sites))
        self.write(self.ENTRY_COUNTS, struct.pack("=4I", 1, len(path), len(parents), len(sites)))

    def hand_over(self, path):
        return tell(path, GREETING, [self.fd])

    def close(self):
        self.memory.close()
        os.close(self.fd)


class JvmTable(Table):
    """The layout is that of src/wire/jvm.h."""

    GREETING = b'{"version":1,"agent":"jvm"}\n'
    SIZE = 12987256
    NAME_BYTES = 4 << 20

    # Offsets
    AGENT = 12
    HEAP_ERRORS = Table.SIZE + 8
    NAME_COUNTS = Table.SIZE + 32
    FIGURES = Table.SIZE + 40
    ANSWER = FIGURES + 96
    METHODS = Table.SIZE + 176 + Table.MAX_SITES * 8
    NAMES = SIZE - NAME_BYTES

    def __init__(self, size=SIZE, **options):
        super().__init__(size, **options)
        self.write(self.AGENT, struct.pack("=I", 1))

    def fill_stack(self, methods, line, allocated_type):
        """One site, with its outermost method first."""
        frames = [0, *(0xfffe << 48 | method << 16 | line for method in methods),
                  0xfffd << 48 | allocated_type << 16]
        self.fill(b"", [0, *range(len(frames) - 1)], [(len(frames) - 1, 1 << 20)])
        for node, frame in enumerate(frames):
            self.write(self.NODES + 24 * node, struct.pack("=Q", frame))

    def write_figures(self, sequence, used):
        self.write(self.FIGURES, struct.pack("=Q", sequence))
        self.write(self.FIGURES + 16, struct.pack("=7Q", *[used, 2 * used, 4 * used] * 2, used))

    def hand_over(self, path):
        return tell(path, self.GREETING, [self.fd])
