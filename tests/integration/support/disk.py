"""A small file system that a test can fill or make read-only, mounted only in a Namespace."""

import pytest

from . import PATIENCE_SECONDS

each_disk_fault = pytest.mark.parametrize("fault, mend, cause", [
    pytest.param("! cat /dev/zero >filler", "rm filler", "No space left on device", id="full"),
    pytest.param('mount -o remount,ro "$PWD"', 'mount -o remount,rw "$PWD"', "Read-only file system",
                 id="read-only"),
])


def mount_small_disk(namespace, folder, size):
    """Returns a function that runs a script there."""
    def shell(script):
        child = namespace.popen(["sh", "-c", f'cd "$1" && {script}', "sh", folder])
        assert child.wait(PATIENCE_SECONDS) == 0
    shell(f'mount -t tmpfs -o size={size} tmpfs "$PWD"')
    return shell
