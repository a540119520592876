"""Real runtimes that serve requests and keep an entry from each: for ever, or in a bounded cache.

Every workload is driven through its standard input, a batch of requests at a time, and sleeps between.
A request keeps about 1 KiB, and leaves several times that as garbage.
"""

import contextlib
import random
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

# These take the cache's capacity in entries (0 leaks) as their argument, and a batch's size on each line.
PYTHON = """
import collections, json, random, sys
capacity, cache, key = int(sys.argv[1]), collections.OrderedDict(), 0
for line in sys.stdin:
    replies = []
    for key in range(key + 1, key + 1 + int(line)):
        request = json.loads(json.dumps({"id": key, "body": "x" * random.randrange(200, 1800)}))
        replies.append(request["body"] * 4)
        cache[key] = request["body"]
        if 0 < capacity < len(cache):
            cache.popitem(last=False)
    del replies
"""

NODE = """
const capacity = Number(process.argv[1]), cache = new Map();
let key = 0;
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const replies = [];
    for (let i = 0; i < Number(line); i++) {
        const text = JSON.stringify({ id: ++key, body: "x".repeat(200 + Math.random() * 1600) });
        const request = JSON.parse(text);
        replies.push(JSON.stringify([request, request, request, request]));
        cache.set(key, request.body);
        if (capacity > 0) cache.delete(key - capacity);
    }
});
"""

JAVA = """
import java.util.*;
class Service {
    public static void main(String[] arguments) {
        int capacity = Integer.parseInt(arguments[0]), key = 0;
        var cache = new HashMap<Integer, String>();
        var random = new Random();
        for (var input = new Scanner(System.in); input.hasNextInt();) {
            var replies = new ArrayList<String>();
            for (int left = input.nextInt(); left > 0; left--) {
                String body = "x".repeat(200 + random.nextInt(1600));
                replies.add(body.repeat(4));
                cache.put(++key, body);
                if (capacity > 0) cache.remove(key - capacity);
            }
        }
    }
}
"""


@dataclass(frozen=True)
class Workload:
    pid: int
    serve: Callable[[int], None]


@contextlib.contextmanager
def running(command: list[str]) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0) as process:
        try:
            yield process
        finally:
            process.kill()


def send(process: "subprocess.Popen[bytes]", text: str) -> None:
    assert process.stdin
    process.stdin.write(text.encode())


@contextlib.contextmanager
def program(command: list[str], capacity: int) -> Iterator[Workload]:
    with running([*command, str(capacity)]) as process:
        yield Workload(process.pid, lambda requests: send(process, f"{requests}\n"))


def start_python(_: Path, capacity: int) -> contextlib.AbstractContextManager[Workload]:
    return program([sys.executable, "-c", PYTHON], capacity)


def start_node(_: Path, capacity: int) -> contextlib.AbstractContextManager[Workload]:
    return program(["node", "--max-old-space-size=384", "-e", NODE], capacity)


def start_jvm(scratch: Path, capacity: int) -> contextlib.AbstractContextManager[Workload]:
    # Compiled apart, or the compiler's memory would be in the recording. The heap is sized as in a
    # container of 512 MiB.
    source = scratch / "Service.java"
    source.write_text(JAVA)
    subprocess.run(["javac", str(source)], check=True)
    return program(["java", "-XX:MaxRAM=512m", "-XX:MaxRAMPercentage=60", "-XX:-UsePerfData",
                    "-cp", str(scratch), "Service"], capacity)


def redis_commands(requests: int) -> str:
    """Each request stores a value, and every other one a lock that expires."""
    commands = []
    for request in range(requests):
        key = random.getrandbits(64)
        commands.append(f"SET entry:{key} {'x' * random.randrange(200, 1800)}\r\n")
        if request % 2:
            commands.append(f"SET lock:{key} {'x' * 500} EX {random.randrange(1, 20)}\r\n")
    return "".join(commands)


@contextlib.contextmanager
def start_redis(scratch: Path, capacity: int) -> Iterator[Workload]:
    socket = scratch / "redis.sock"
    command = ["redis-server", "--port", "0", "--unixsocket", str(socket), "--dir", str(scratch),
               "--save", "", "--maxmemory", f"{capacity}kb", "--maxmemory-policy", "allkeys-lru"]
    with running(command) as server:
        while not socket.exists():
            if server.poll() is not None:
                sys.exit("record: redis-server did not start")
            time.sleep(0.05)
        with running(["redis-cli", "-s", str(socket), "--pipe"]) as client:
            yield Workload(server.pid, lambda requests: send(client, redis_commands(requests)))


RUNTIMES = {"redis": start_redis, "jvm": start_jvm, "node": start_node, "python": start_python}
PROGRAMS = ["redis-server", "redis-cli", "javac", "java", "node"]
