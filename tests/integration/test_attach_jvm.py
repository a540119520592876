"""memmon attach on JVMs, and the stacks of direct buffers."""

import os
from pathlib import Path

import pytest

from support import MIB, NOBODY, wait_for
from support.attach import attach, can_attach, detach, refusal
from support.cli import memmon, output
from support.jvm import JDKS, needs_agent

pytestmark = needs_agent

every_jdk = pytest.mark.parametrize("jdk", JDKS, ids=str)


def bytes_by_site(daemon, pid, **wanted):
    found = {}
    for stack in daemon.heap(pid, limit=10000)["stacks"]:
        if stack["site"] is not None and stack.items() >= wanted.items():
            name = stack["frames"][stack["site"]]["function"]
            found[name] = found.get(name, 0) + stack["bytes"]
    return found


def check_keeps(daemon, jvm):
    jvm.command("keep", 32 * MIB)
    wait_for(lambda: bytes_by_site(daemon, jvm.pid).get("Subject.keep", 0) > 16 * MIB, "its stack")


@every_jdk
def test_a_jvm_is_attached_to_without_any_tool_and_can_be_left_again(daemon, start_jvm, jdk):
    jvm = start_jvm(jdk=jdk)
    daemon.wait_for_process(jvm.pid)
    assert memmon(daemon, "heap", jvm.pid).stderr.endswith(f" memmon attach {jvm.pid}\n")

    for _ in range(2):
        assert output(daemon, "attach", jvm.pid, PATH="/nowhere").startswith("Attached")
        check_keeps(daemon, jvm)
        assert daemon.heap(jvm.pid)["attach_time"] and daemon.wait_for_process(jvm.pid, jvm_status="agent")
        detach(daemon, jvm.pid)
        assert daemon.process(jvm.pid)["agent"] is None
        jvm.command("release")
    assert "is not attached" in output(daemon, "detach", jvm.pid)
    assert jvm.exit() == 0 and all(line.startswith("WARNING: ") for line in jvm.output)


@pytest.mark.root
def test_a_jvm_of_another_user_in_a_container_gets_a_copy_that_is_removed(daemon, start_jvm):
    keep = \
        'mount --rbind "$PWD" /mnt && mount -t tmpfs none /tmp && mkdir "$PWD" && mount --rbind /mnt "$PWD"'
    jvm = start_jvm(user=NOBODY,
                    wrapper=["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc",
                             "sh", "-c", keep + ' && exec "$@"', "sh"])
    jvm.pid = int(Path(f"/proc/{jvm.pid}/task/{jvm.pid}/children").read_text())

    for _ in range(2):
        attach(daemon, jvm.pid)
        check_keeps(daemon, jvm)
        assert [name for name in os.listdir(f"/proc/{jvm.pid}/root/tmp") if name[0] == "."] == [".java_pid1"]
        detach(daemon, jvm.pid)
        jvm.command("release")


@can_attach
def test_detaching_ends_both_agents_and_drops_the_profile(daemon, start_jvm):
    jvm = start_jvm()
    attach(daemon, jvm.pid)
    attach(daemon, jvm.pid, "--agent=native")
    check_keeps(daemon, jvm)

    detach(daemon, jvm.pid)
    assert daemon.process(jvm.pid)["agent"] is None
    attach(daemon, jvm.pid)
    wait_for(lambda: "Subject.keep" not in bytes_by_site(daemon, jvm.pid), "the profile to go")


def test_a_jvm_that_forbids_it_is_sent_no_signal(daemon, start_jvm):
    jvm = start_jvm("-XX:+DisableAttachMechanism")

    assert "JAVA_TOOL_OPTIONS=-agentpath:" in refusal(daemon, jvm.pid)
    assert (jvm.exit(), jvm.output) == (0, [])


def test_a_program_that_is_no_jvm_is_sent_no_signal(daemon, spawn):
    subject = spawn()
    result = memmon(daemon, "attach", "--agent=jvm", subject.pid)

    assert result.returncode == 1 and "not a HotSpot JVM" in result.stderr
    subject.touch(MIB)


@every_jdk
@pytest.mark.parametrize("way", ["at the start", "attached"])
def test_direct_buffers_have_the_java_stack_that_made_them(daemon, start_jvm, jdk, way):
    jvm = start_jvm("-Xcheck:jni", "-XX:+UnlockDiagnosticVMOptions", "-XX:+BytecodeVerificationLocal",
                    jdk=jdk,
                    daemon=daemon, agent="sample_bytes=4K" if way == "at the start" else None)
    if way == "attached":
        attach(daemon, jvm.pid, "--sample-bytes=4K")
    daemon.wait_for_process(jvm.pid, agent="jvm")

    def direct():
        return sum(bytes_by_site(daemon, jvm.pid, source="mmap", type="java.nio.DirectByteBuffer").values())

    jvm.command("keep-direct", 20 * MIB)
    assert direct() == pytest.approx(20 * MIB, rel=0.02)
    jvm.command("churn-direct", 300 * MIB)
    jvm.command("release")
    wait_for(lambda: jvm.command("gc") == 0 and direct() < 2 * MIB, "the buffers to be freed")
    assert jvm.exit() == 0 and all("dynamically" in line or "serviceability" in line or "Dynamic" in line
                                   for line in jvm.output), jvm.output
