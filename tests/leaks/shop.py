"""A shop that takes 250 orders a second, with temporaries and a full cache. Its argument names a leak."""

import collections
import json
import os
import random
import sys
import time

mode = sys.argv[1]
prices, baskets, vectors = collections.OrderedDict(), {}, []


def price_of(article):
    if article not in prices:
        prices[article] = str(article).rjust(3000)
    while len(prices) > 4000:
        prices.popitem(last=False)
    return prices[article]


def remember(number):
    for position in range(8):
        baskets[number, position] = [f"{number:0>100}", time.time()]  # dict


def embed():
    import numpy
    vectors.append(numpy.random.rand(5000)[::20] + 1)  # numpy


def serve():
    for number in range(sys.maxsize):
        json.loads(json.dumps([{"article": line, "note": "n" * line} for line in range(20)]))
        price_of(random.randrange(8000))
        if mode == "numpy":
            embed()
        elif mode != "none":
            remember(number)
        if number % 25 == 0:
            time.sleep(0.1)


for known in range(4000):
    price_of(known)
if mode == "prefork" and os.fork() and os.fork():
    os.wait()
random.seed()
serve()
