"""What the integration tests share. The fixtures that hand these out are in conftest.py."""

import os
import re
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("MEMMOND_BUILD", SOURCE)).resolve()
MEMMOND = BUILD / "memmond"
MEMMON = BUILD / "memmon"
HELPER = BUILD / "memmond-helper"
SUBJECT = BUILD / "tests/helpers/subject"

KIB = 1 << 10
MIB = 1 << 20
PAGE = os.sysconf("SC_PAGESIZE")
NOBODY = 65534

# Only a failing test waits this long.
PATIENCE_SECONDS = 30


def field_names():
    """Every name in the table of fields."""
    return re.findall(r'\[FIELD_\w+\] = \{\s*"(\w+)"', (SOURCE / "src/fields/fields.c").read_text())


def wait_for(condition, what=None, timeout=PATIENCE_SECONDS):
    """Call `condition` until it returns something true, and return that.

    A failed assertion inside it means "not yet", and is what gets reported if time runs out.
    """
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = condition()
            assert result, f"waited {timeout} s for {what or 'a condition'}; last result: {result!r}"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.01)
