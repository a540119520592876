"""Files that earlier releases wrote open whole. record_release.py makes them, and they never change."""

import json

import pytest

from support.released import RELEASES, ReleaseScene, read_packed


def differences(old, new, path=""):
    """Keys and explanations may be new. The made-up clock creeps, so a figure's last places may differ."""
    if old is None and path.endswith("/problem"):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            yield from differences(old[key], new.get(key, "gone"), f"{path}/{key}")
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new)):
            yield from differences(*pair, f"{path}/{index}")
    elif new != old and not (path.startswith("/state") and isinstance(old, (int, float))
                             and new == pytest.approx(old, rel=1e-5, abs=0.01)):
        yield f"{path} was {old!r:.200}, and is {new!r:.200}"


@pytest.mark.parametrize("release", sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
def test_its_files_give_all_that_it_answered(start_daemon, procfs, make_folder, namespace, cleanup, release):
    scene = ReleaseScene(start_daemon, procfs, make_folder, namespace, cleanup)
    answers = scene.ask(release)

    assert list(differences(json.loads(read_packed(release / "answers.json.gz")), answers)) == []
    assert "warning" not in scene.daemon.log
