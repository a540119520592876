"""Keeps and drops memory as it is told: each line is a function's name and perhaps a count."""

import asyncio
import ctypes
import json
import os
import sys
import threading
import tracemalloc

kept = []


def small(count):
    for index in range(count):
        kept.append(bytes(200) + b"%d" % (index % 10))  # small


def large(count):
    for _ in range(count):
        kept.append("x" * (count + 100000))  # large


def größe_𠮷(count):
    for _ in range(count):
        kept.append(bytearray(1000))


def through_library(count):
    kept.append(json.loads('["%s"]' % ("y" * count)))  # library


def arrays(count):
    import numpy
    for _ in range(count):
        kept.append(numpy.ones(100000) * 2)  # numpy


def through_c(count):
    libc = ctypes.CDLL(None)

    def compare(*_):
        for _ in range(count):
            libc.malloc(100000)  # malloc
        return 0
    libc.qsort((ctypes.c_int * 2)(), 2, 4,
               ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int)(compare))


def in_thread(count):
    thread = threading.Thread(target=small, args=(count,))
    thread.start()
    thread.join()


def in_task(count):
    async def handler():
        await asyncio.sleep(0)
        small(count)
    asyncio.run(handler())


def deep(count, depth=300):
    return deep(count, depth - 1) if depth else large(count)


def in_child(count):
    reader, writer = os.pipe()
    child = os.fork()
    if child == 0:
        large(count)
        os.write(writer, b".")
        threading.Event().wait()
    os.read(reader, 1)
    return child


def drop():
    kept.clear()


def traced():
    return tracemalloc.get_traced_memory()[0]


def stop_tracing():
    tracemalloc.stop()
    for _ in range(100):
        bytes(100000)


print("ready", flush=True)
for line in sys.stdin:
    name, *counts = line.split()
    print(globals()[name](*map(int, counts)), flush=True)
