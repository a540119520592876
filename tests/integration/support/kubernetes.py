"""The manifests in etc/kubernetes."""

import yaml

from . import SOURCE

OBJECTS = {each["kind"]: each for path in (SOURCE / "etc/kubernetes").glob("*.yml")
           for each in yaml.safe_load_all(path.read_text())}
DAEMON_POD = OBJECTS["DaemonSet"]["spec"]["template"]["spec"]
DAEMON_LABELS = OBJECTS["DaemonSet"]["spec"]["template"]["metadata"]["labels"]
[DAEMON, HELPER_CONTAINER] = DAEMON_POD["containers"]
[INIT_CONTAINER] = DAEMON_POD["initContainers"]
