"""Local users other than root, as clients and as owners of processes. Needs root."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys

from . import MEMMON
from .client import Client
from .daemon import run
from .heap import AGENT, HEAP_PROGRAM, Profiled

ALICE, BOB = 61001, 61002
NAMES = {ALICE: "alice", BOB: "bob"}
ADMIN_GROUP = 61010

FORWARD = """
import contextlib, socket, sys, threading
def copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
listener = socket.socket(fileno=0)
while client := listener.accept()[0]:
    server = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    for pair in (client, server), (server, client):
        threading.Thread(target=copy, args=pair).start()
"""


@contextlib.contextmanager
def acting_as(uid, groups=()):
    before = os.getgroups()
    os.setgroups(groups)
    os.setegid(uid)
    os.seteuid(uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(0)
        os.setgroups(before)


class UserClient(Client):
    """Its sockets are that user's."""

    def __init__(self, address, uid, groups=(), **options):
        super().__init__(address, **options)
        self.uid, self.groups = uid, groups

    def connect(self):
        with acting_as(self.uid, self.groups):
            return super().connect()


def as_user(uid):
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]


class Users:
    """A user database of the namespace's own, and copies of the programs that its users can reach."""

    def __init__(self, namespace, folder, cleanup):
        self.namespace, self.folder, self._cleanup = namespace, folder, cleanup
        (folder / "passwd").write_text("".join(f"{name}:x:{uid}:{uid}::/:/bin/false\n"
                                               for uid, name in (NAMES | {0: "root"}).items()))
        self.set_admins()
        for name in ("passwd", "group"):
            namespace.cover(f"/etc/{name}", folder / name)
        self._program, self._agent, self._memmon = (
            shutil.copy(path, folder) for path in (HEAP_PROGRAM, AGENT, MEMMON))

    def set_admins(self, *uids, more_groups=""):
        (self.folder / "group").write_text(
            f"root:x:0:\nmemmond:x:{ADMIN_GROUP}:{','.join(NAMES[uid] for uid in uids)}\n{more_groups}")

    def start_profiled(self, daemon, uid, name=None):
        """It holds 100,000 bytes, from keep_objects()."""
        program = Profiled(daemon, self._program, {"PATH": os.environ["PATH"], "MEMMON_SAMPLE_BYTES": 0},
                           self.namespace, [*as_user(uid), "env", f"LD_PRELOAD={self._agent}"], name=name)
        self._cleanup.callback(program.exit)
        program.command("keep 1000 100")
        daemon.wait_for_process(program.pid, agent="native", group=program.name, uid=uid)
        return program

    def memmon(self, daemon, uid, *arguments):
        return run(*as_user(uid), self._memmon, *map(str, arguments),
                   env={"MEMMON_RUNTIME_DIR": daemon.runtime_dir})


class Forwarder:
    """A port that leads to the daemon's over that user's sockets, as "ssh -L" does."""

    def __init__(self, daemon, uid):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            self.child = subprocess.Popen([*as_user(uid), sys.executable, "-IS", "-c", FORWARD,
                                           daemon.url.rpartition(":")[2]], stdin=listener, cwd="/")

    def close(self):
        self.child.kill()
        self.child.wait()
