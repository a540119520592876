"""Add to a guest's folder what makes it a Kubernetes node: stage.py DIR PROGRAMS

DIR has been filled by ../stage, and PROGRAMS by provide_node in scripts/packages.sh. Under DIR/node go the
images, and the shipped manifests as JSON: whole for an API server, and as static pods for a kubelet without.
"""

import hashlib
import json
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import yaml

MANIFESTS = Path(__file__).resolve().parents[3] / "etc/kubernetes"
OBJECTS = {each["kind"]: each for name in ("daemonset.yml", "application.yml")
           for each in yaml.safe_load_all((MANIFESTS / name).read_text())}
NODE_PROGRAMS = ["debian/usr/bin/containerd", "debian/usr/bin/containerd-shim-runc-v2", "debian/usr/bin/ctr",
                 "debian/usr/sbin/runc", "debian/usr/lib/cni/ptp", "debian/usr/lib/cni/host-local",
                 "debian/usr/lib/cni/loopback", "kubernetes/bin/kubelet", "kubernetes/bin/kube-apiserver",
                 "etcd/bin/etcd"]
# What the manifests run of the base image, and what stands in for a sandbox's "pause".
BASE_PROGRAMS = ["sh", "mkdir", "chown", "chmod", "cp", "perl", "sleep"]


def fill_root(root: Path, installed: Path) -> None:
    """As the Containerfile does, but of this host's files. The build looks for its own in /usr/local."""
    shutil.copytree(installed, root / "usr", symlinks=True)
    (root / "usr/local").symlink_to(".")
    for name in BASE_PROGRAMS:
        shutil.copy(f"/usr/bin/{name}", root / "usr/bin")
    programs = [path for folder in ("bin", "sbin", "libexec/memmond")
                for path in (root / "usr" / folder).iterdir()]
    needs = subprocess.run(["ldd", *programs, root / "usr/lib/libmemmon.so"],
                           capture_output=True, text=True).stdout
    for library in set(re.findall(r"(/\S+) \(0x", needs)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])


def write_images(archive: Path, installed: Path, entry_points: dict[str, list[str]]) -> None:
    """In the form of "docker save". The images share their one layer."""
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(archive, "w") as output:
        folder = Path(scratch)
        fill_root(folder / "root", installed)
        subprocess.run(["tar", "--owner=0", "--group=0", "--mode=go=rX", "-C", "root", "-cf", "layer.tar",
                        "."], cwd=folder, check=True)
        digest = hashlib.sha256((folder / "layer.tar").read_bytes()).hexdigest()
        manifest = []
        for number, (tag, entry_point) in enumerate(entry_points.items()):
            (folder / f"{number}.json").write_text(json.dumps({
                "architecture": "amd64", "os": "linux",
                "config": {"Entrypoint": entry_point, "Env": ["PATH=/usr/sbin:/usr/bin"]},
                "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}"]}}))
            manifest.append({"Config": f"{number}.json", "RepoTags": [tag], "Layers": ["layer.tar"]})
        (folder / "manifest.json").write_text(json.dumps(manifest))
        for path in [folder / "layer.tar", *folder.glob("*.json")]:
            output.add(path, path.name)


def static_daemon_pod(node: Path) -> dict[str, Any]:
    """A static pod may not refer to a ConfigMap, so its files come from the node. All else is as shipped."""
    daemon_set = OBJECTS["DaemonSet"]
    template = daemon_set["spec"]["template"]
    (node / "settings").mkdir()
    for name, text in OBJECTS["ConfigMap"]["data"].items():
        (node / "settings" / name).write_text(text)
    volumes = [{"name": volume["name"], "hostPath": {"path": "/job/node/settings"}}
               if "configMap" in volume else volume for volume in template["spec"]["volumes"]]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": daemon_set["metadata"] | template["metadata"],
            "spec": template["spec"] | {"volumes": volumes}}


def main(payload: Path, programs: Path) -> None:
    node = payload / "node"
    (node / "bin").mkdir(parents=True)
    for program in NODE_PROGRAMS:
        shutil.copy(programs / program, node / "bin")
    subprocess.run(["openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1",
                    "-out", node / "key.pem"], check=True)

    pod = static_daemon_pod(node)
    for name, content in (OBJECTS | {"daemon-pod": pod}).items():
        (node / f"{name}.json").write_text(json.dumps(content))
    entry_point = re.findall(r"^ENTRYPOINT (.*)", (MANIFESTS / "Containerfile").read_text(), re.MULTILINE)[0]
    write_images(node / "images.tar", payload / "root/usr/local", {
        pod["spec"]["containers"][0]["image"]: json.loads(entry_point),
        "localhost/pause:1": ["sleep", "infinity"]})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
