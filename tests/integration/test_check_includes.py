"""The lint that refuses include circles."""

import subprocess
import sys

import pytest

from support import SOURCE

SCRIPT = SOURCE / "scripts/check_includes.py"


@pytest.mark.parametrize("last_includes, refused", [("c", False), ("a", True)])
def test_a_circle_through_sources_and_headers_is_named(tmp_path, last_includes, refused):
    page, folder = tmp_path / "page.md", tmp_path / "src/base"
    page.write_text("| `base` | all | |\n")
    folder.mkdir(parents=True)
    for name, module in {"a.c": "b", "b.h": "c", "c.c": last_includes}.items():
        (folder / name).write_text(f'#include "base/{module}.h"\n')

    result = subprocess.run([sys.executable, SCRIPT, page, folder.parent], capture_output=True, text=True)

    assert result.returncode == refused
    assert ("base/a -> base/b -> base/c -> base/a" in result.stderr) == refused
