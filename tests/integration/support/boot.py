"""A made-up boot: its ID, and a time since it that moves only when a test says so."""

import os
import struct
import uuid

from . import BUILD


def set_boot_id(procfs, number):
    (procfs.root / "sys/kernel/random").mkdir(parents=True, exist_ok=True)
    procfs.write("sys/kernel/random/boot_id", f"{uuid.UUID(int=number)}\n")


class FakeClock:
    """`env` is for the daemon. With REAL for `seconds`, only the wall clock can be moved.

    See tests/helpers/clock.c.
    """

    REAL = -1

    def __init__(self, folder, seconds):
        self._file = folder / "clock"
        self._file.write_bytes(bytes(24))
        self.set(seconds)
        self.env = {"LD_PRELOAD": BUILD / "tests/helpers/clock.so", "TEST_CLOCK_FILE": self._file,
                    "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}

    def set(self, seconds):
        self.seconds = seconds
        with self._file.open("r+b") as file:
            file.write(struct.pack("q", seconds))

    def set_wall_clock(self, seconds_ahead, frozen_at=0):
        with self._file.open("r+b") as file:
            file.seek(8)
            file.write(struct.pack("qq", seconds_ahead, frozen_at))
