"""Makes the daemon's allocations fail, each in turn. See tests/helpers/starve.c."""

import itertools
import mmap
import os
import time

from . import BUILD
from .boot import FakeClock

# Otherwise a long run of allocations is thinned, which takes seconds rather than minutes.
EXHAUSTIVE = os.environ.get("MEMMOND_EXHAUSTIVE") == "true"

FIRST, LAST, REQUESTS, SEEN = range(4)


class Starver:
    """`env` is for the daemon, and holds that of `clock`. With `lasting`, all later allocations fail too."""

    def __init__(self, folder, lasting, clock=None):
        self.lasting = lasting
        self.clock = clock or FakeClock(folder, int(time.clock_gettime(time.CLOCK_BOOTTIME)) + 3600)
        path = folder / "plan"
        path.write_bytes(bytes(32))
        with path.open("r+b") as file:
            self._plan = memoryview(mmap.mmap(file.fileno(), 0)).cast("q")
        self.env = self.clock.env | {"TEST_STARVE_FILE": path}
        self.env["LD_PRELOAD"] = f"{BUILD}/tests/helpers/starve.so {self.env['LD_PRELOAD']}"

    def arm(self, number, requests=False):
        self._number = number
        self._plan[SEEN] = 0
        self._plan[REQUESTS] = requests
        self._plan[LAST] = 1 << 62 if self.lasting else number
        self._plan[FIRST] = number

    def disarm(self):
        self._plan[FIRST] = 0

    @property
    def fired(self):
        return self._plan[SEEN] >= self._number

    def sweep(self, attempt, samples):
        """Call attempt(number), which arms and disarms, until the allocations run out before that number.

        Of more than `samples` allocations, about as many are tried: the first few, the last few, and some
        in between. Returns how many there are.
        """
        attempt(1 << 61)
        total = self._plan[SEEN]
        stride, ends = 1 if EXHAUSTIVE else 1 + total * 2 // samples, samples // 4
        failures = 0
        for number in itertools.count(1):
            if total > samples and ends < number < total - ends and number % stride:
                continue
            print(f"allocation {number} of about {total} fails")
            attempt(number)
            if not self.fired:
                assert failures > 0, "no allocation was made to fail"
                print(f"swept: {failures} of {number - 1} allocations")
                return number - 1
            failures += 1
