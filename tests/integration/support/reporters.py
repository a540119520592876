"""Processes that each do one thing on agent.sock, and then stay. This file is also their program."""

import json
import os
import subprocess
import sys
from pathlib import Path

from . import PATIENCE_SECONDS, agent


class Reporters:
    """`action` is "table", "connections N" or a line to send. `pids` are as their own namespace sees them."""

    def __init__(self, path, action, count=1, user=None, namespace=None):
        command = [sys.executable, "-B", "-m", __name__, path, action, str(count),
                   str(os.getuid() if user is None else user)]
        self.child = (namespace.popen if namespace else subprocess.Popen)(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            env={"PATH": os.environ["PATH"], "PYTHONPATH": str(Path(__file__).parents[1])})
        answers = [json.loads(self.child.stdout.readline()) for _ in range(count)]
        self.pids = [pid for pid, _ in answers]
        self.refusals = [refusal for _, refusals in answers for refusal in refusals]

    def close(self):
        self.child.stdin.close()
        self.child.stdout.close()
        self.child.wait(PATIENCE_SECONDS)


def act(path, action, kept):
    if action == "table":
        kept.append(agent.Table())
        return kept[0].hand_over(path)
    if action.startswith("connections "):
        kept += [agent.connect(path) for _ in range(int(action.split()[1]))]
        return []
    return agent.tell(path, action.encode())


def main(path, action, count, user):
    if int(user) != os.getuid():
        os.setuid(int(user))
    # One at a time, so that the connections are not what runs out.
    for _ in range(int(count)):
        done, doing = os.pipe()
        if os.fork() == 0:
            kept = []
            print(json.dumps([os.getpid(), act(path, action, kept)]), flush=True)
            os.close(doing)
            os.read(0, 1)
            os._exit(0)
        os.close(doing)
        os.read(done, 1)
        os.close(done)
    for _ in range(int(count)):
        os.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
