"""Handles and keeps as many orders as its first argument says. With a second, it then waits for input."""

import json
import sys
import tracemalloc

kept: list[object] = []


def handle(number: int) -> None:
    order = {"id": number, "lines": [{"article": line, "note": str(line) * 8} for line in range(20)]}
    kept.append(json.loads(json.dumps(order))["lines"][:4])


for count in range(int(sys.argv[1])):
    handle(count)
if len(sys.argv) > 2:
    print(tracemalloc.get_traced_memory()[0], flush=True)
    sys.stdin.read()
