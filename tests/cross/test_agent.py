"""The aarch64 agent, in an emulated program, hands its table to the host's own daemon."""

import contextlib
import os
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest

from support import MIB, wait_for
from support.daemon import Daemon
from support.heap import Profiled, line_of

CROSS_BUILD = Path(os.environ["MEMMOND_CROSS_BUILD"])

PROCESSORS = {
    "signed return addresses": "-cpu max,pauth-impdef=on",
    # Not "max": with large pages, QEMU 7.2 faults on an SVE load from the end of the loader's last page.
    "64 KiB pages": "-cpu neoverse-n1 -p 65536",
}


@pytest.mark.parametrize("processor", PROCESSORS)
def test_stacks_name_the_right_lines(processor):
    with contextlib.ExitStack() as stack:
        # The symbolizer must be able to read the program as any user.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="memmond-", dir="/tmp")))
        folder.chmod(0o755)
        program = shutil.copy(CROSS_BUILD / "tests/helpers/heap", folder)
        emulated = folder / "emulated"
        emulated.write_text(f'#!/bin/sh\nexec {shutil.which("qemu-aarch64")} {PROCESSORS[processor]} '
                            f'-E LD_PRELOAD={shlex.quote(str(CROSS_BUILD))}/libmemmon.so {program} "$@"\n')
        emulated.chmod(0o755)

        daemon = Daemon(folder)
        stack.callback(daemon.close)
        daemon.wait_until_ready()
        subject = Profiled(daemon, emulated,
                           {"QEMU_LD_PREFIX": os.environ["QEMU_LD_PREFIX"], "MEMMON_SAMPLE_BYTES": 0})
        stack.callback(subject.exit)
        daemon.wait_for_process(subject.pid, agent="native")
        cache_bytes = subject.command(f"cache {20 * MIB}")
        subject.command("churn 1000 100")
        subject.command("descend 4")

        def check():
            found = {each["frames"][0]["function"]: each for each in daemon.heap(subject.pid)["stacks"]}
            assert {"fill_cache", "descend"} <= found.keys() and "churn" not in found
            assert found["fill_cache"]["bytes"] == cache_bytes
            return [(frame["function"], frame["line"]) for frame in found["descend"]["frames"]]

        frames = wait_for(check)
        assert frames[:6] == [*(("descend", line_of(site)) for site in ("bottom", "even", "odd", "even")),
                              ("obey", line_of("command")), ("main", line_of("main"))]
        assert frames[-1][0] == "_start"
