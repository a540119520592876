"""memmond-symbolize, run as the daemon runs it, on programs that are compiled here."""

import lzma
import os
import random
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import pytest

from support import BUILD, NOBODY, PATIENCE_SECONDS, SOURCE, wait_for
from support.daemon import SANITIZER_REPORT

SYMBOLIZE = BUILD / "memmond-symbolize"
OWN_ROOT = f"/proc/{os.getpid()}/root"
ALICE, BOB = 61001, 61002

# Each program prints the address of its call to report(), as the agent would record it.
REPORT = r"""#define _GNU_SOURCE 1
#include <stdio.h>
extern const char __ehdr_start[];
__attribute__((noipa)) static int report(void)
{
    return printf("%lx\n", (unsigned long)((char *)__builtin_return_address(0) - __ehdr_start - 1));
}
#define INLINE inline __attribute__((always_inline))
#define OUTLINE __attribute__((noinline))
"""
C_SOURCE = REPORT + """
static INLINE int inner(void) { return report() + 1; }
static INLINE int middle(void) { return inner() + 1; }
static OUTLINE int outer(void) { return middle() + 1; }
int main(void) { return outer() < 0; }
"""
CXX_SOURCE = REPORT + """
namespace shop {
template <class T> struct Cart { INLINE int add(T) { return report() + 1; } };
namespace { OUTLINE int fill(int count) { return Cart<long>().add(count) + count; } }
}
int main(int count, char **) { return shop::fill(count) < 0; }
"""


def tool(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def build_id_of(path):
    return "".join(re.findall(r"Build ID: (\w+)", tool("readelf", "--notes", path)))


class Program:
    def __init__(self, folder, *flags, source=C_SOURCE, name="program.c"):
        self.source = folder / name
        self.source.write_text(source)
        self.path = self.source.with_suffix("")
        compiler = "g++" if name.endswith(".cc") else "gcc"
        tool(compiler, "-O2", "-g", "-fPIE", "-pie", "-Wl,--build-id", *flags, name, "-o", self.path,
             cwd=folder)
        self.path.chmod(0o755)
        self.build_id = build_id_of(self.path)
        self.address = tool(self.path).strip()

    def frame(self, function, text):
        """The frame of `function` at the line that holds `text`."""
        lines = self.source.read_text().splitlines()
        return function, str(self.source), next(n for n, line in enumerate(lines, 1) if text in line)

    @property
    def frames(self):
        return [self.frame(name, f"int {name}(") for name in ("inner", "middle", "outer")]

    def split(self, debug_file, link=False):
        debug_file.parent.mkdir(parents=True, exist_ok=True)
        tool("objcopy", "--only-keep-debug", "--compress-debug-sections", self.path, debug_file)
        tool("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug_file}"] * link, self.path)

    def build_id_file(self, root):
        return root / f"usr/lib/debug/.build-id/{self.build_id[:2]}/{self.build_id[2:]}.debug"

    def missing(self):
        return re.findall(r"^!(.*)", symbolize(self.path, self.build_id, [self.address]).stdout)

    def symbolize(self, path=None, build_id=None, **options):
        result = symbolize(path or self.path, self.build_id if build_id is None else build_id, [self.address],
                           **options)
        return frames_in(result).get(self.address, [])


def symbolize(path, build_id, addresses, root=OWN_ROOT, uid=os.getuid(), command=(SYMBOLIZE,)):
    result = subprocess.run(
        [*command, root, path, build_id, str(uid)], capture_output=True,
        text=True, input="".join(f"{address}\n" for address in addresses), timeout=PATIENCE_SECONDS, env={})
    assert not SANITIZER_REPORT.search(result.stderr), result.stderr
    return result


def frames_in(result):
    frames = {}
    for line in re.findall(r"^[^!\n].*", result.stdout, re.MULTILINE):
        address, function, file, number = line.split("\t")
        frames.setdefault(address, []).append((function, file, int(number)))
    return frames


@pytest.fixture(autouse=True)
def usual_umask(cleanup):
    cleanup.callback(os.umask, os.umask(0o022))


@pytest.fixture
def folder(make_folder):
    return make_folder().resolve()


@pytest.fixture
def program(folder):
    return Program(folder)


@pytest.fixture
def as_user(make_folder):
    """as_user(UID, *capabilities) is a command that runs a copy, since the build folder may be closed."""
    def command(uid, *capabilities, wrapper=()):
        granted = ",".join(["-all", *(f"+{name}" for name in capabilities)])
        return [shutil.which("setpriv"), f"--reuid={uid}", f"--regid={uid}", "--clear-groups",
                f"--inh-caps={granted}", f"--ambient-caps={granted}", *wrapper,
                shutil.copy(SYMBOLIZE, make_folder())]
    return command


@pytest.fixture
def start_sleeper(cleanup):
    """start_sleeper(*wrapper, setup=SHELL COMMANDS) gives the /proc/PID/root of a waiting process."""
    def start(*wrapper, setup="true"):
        child = cleanup.enter_context(subprocess.Popen(
            [*wrapper, "sh", "-c", f"{setup} && echo && read _"], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE))
        assert child.stdout.readline() == b"\n"
        return f"/proc/{child.pid}/root"
    return start


# Names

@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5", "-flto", "-gz",
                                   "-ffunction-sections -Wl,--gc-sections"])
def test_inlined_frames_come_innermost_first_with_file_and_line(folder, flags):
    program = Program(folder, *flags.split())
    assert program.symbolize() == program.frames


def test_the_index_of_address_ranges_is_not_needed(program):
    tool("objcopy", "--remove-section=.debug_aranges", program.path)
    assert program.symbolize() == program.frames


def test_cxx_names_are_demangled_with_their_scopes(folder, require):
    require("g++")
    program = Program(folder, source=CXX_SOURCE, name="shop.cc")
    assert program.symbolize() == [program.frame("shop::Cart<long>::add", "struct Cart"),
                                   program.frame("shop::(anonymous namespace)::fill", "int fill")]


@pytest.mark.parametrize("symbol, name", [
    ("_ZN5cache5store16Shelf$LT$T$GT$_x3put17h0123456789abcdefE", "cache::store::Shelf<T>_x::put"),
    ("_ZN5cache3put17h0123456789abcdefE.llvm.123456", "cache::put"),
    ("_RNvNtCs1234_5cache5store3put", "cache::store::put"),
    ("_RINvCs1234_5cache4growhEB2_", "cache::grow::<u8>"),
    ("_Znot_mangled", "_Znot_mangled"),
])
@pytest.mark.parametrize("flags", ["-g", "-g0"])
def test_rust_names_are_demangled_in_both_schemes(folder, symbol, name, flags):
    source = REPORT + f"""int put(void) __asm__("{symbol}");
        OUTLINE int put(void) {{ return report() + 1; }}
        int main(void) {{ return put() < 0; }}"""
    assert [function for function, _, _ in Program(folder, flags, source=source).symbolize()] == [name]


def test_without_dwarf_the_symbol_table_gives_the_function(program):
    tool("strip", "--strip-debug", program.path)
    assert program.symbolize() == [("outer", "", 0)]
    assert program.missing() == ["no-debug-info"]


def test_a_stripped_binary_is_named_from_its_gnu_debugdata(program, folder):
    tool("objcopy", "--only-keep-debug", program.path, folder / "mini")
    tool("strip", "--strip-debug", folder / "mini")
    tool("strip", program.path)
    assert (program.symbolize(), program.missing()) == ([], ["stripped"])
    (folder / "mini.xz").write_bytes(lzma.compress((folder / "mini").read_bytes()))
    tool("objcopy", f"--add-section=.gnu_debugdata={folder}/mini.xz", program.path)
    assert program.symbolize() == [("outer", "", 0)]


def test_sections_that_zstd_compressed_are_read(program):
    tool("objcopy", "--compress-debug-sections=zstd", program.path)
    assert "ZSTD" in tool("readelf", "--section-details", program.path)
    assert (program.symbolize(), program.missing()) == (program.frames, [])


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_split_dwarf_is_joined_and_a_missing_half_is_reported(folder, version):
    program = Program(folder, "-gsplit-dwarf", version)
    assert (program.symbolize(), program.missing()) == (program.frames, [])
    [dwo] = folder.glob("*.dwo")
    dwo.unlink()
    os.mkfifo(dwo)
    assert ([name for name, _, _ in program.symbolize()], program.missing()) == (["outer"], ["no-dwo"])


def test_split_dwarf_is_taken_from_a_package(folder):
    (folder / "first.c").write_text("int first(int number) { return number + 1; }")
    program = Program(folder, "-gsplit-dwarf", "-gdwarf-4", "first.c")
    tool("dwp", "-o", "program.dwp", *sorted(folder.glob("*.dwo")), cwd=folder)
    for dwo in folder.glob("*.dwo"):
        dwo.unlink()
    assert (program.symbolize(), program.missing()) == (program.frames, [])


def test_a_stripped_function_does_not_take_the_name_of_its_neighbour(folder):
    program = Program(folder, "-rdynamic")
    [main] = re.findall(r"0*(\w+) T main", tool("nm", program.path))
    tool("strip", program.path)
    result = symbolize(program.path, program.build_id, [program.address, main, main, "0", "f" * 16])
    assert (result.returncode, frames_in(result)) == (0, {main: [("main", "", 0)]})


def test_every_address_of_a_real_program_agrees_with_addr2line(folder):
    """One run takes them all, in any order."""
    path = folder / "real.so"
    tool("gcc", "-O2", "-g", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{SOURCE}/src", "-o", path,
         *(SOURCE / "src/base" / name for name in ("hashmap.c", "text.c", "units.c")))
    functions = re.findall(r"(\w+) (\w+) [tT] ", tool("nm", "--print-size", path))
    addresses = [f"{int(start, 16) + offset:x}" for start, size in functions
                 for offset in range(int(size, 16))]
    random.Random(1).shuffle(addresses)

    expected = {}
    for block in tool("addr2line", "-afi", "-e", path, input="\n".join(addresses)).split("0x")[1:]:
        address, *lines = block.splitlines()
        numbers = [int(re.search(r":(\d*)", place)[1] or 0) for place in lines[1::2]]
        expected[address.lstrip("0")] = list(zip(lines[::2], numbers))
    found = frames_in(symbolize(path, build_id_of(path), addresses))

    assert any(len(frames) > 2 for frames in expected.values())
    assert expected == {address: [(name, line) for name, _, line in frames]
                        for address, frames in found.items()}


def test_tabs_and_newlines_in_a_name_are_escaped(program):
    program.path.write_bytes(program.path.read_bytes().replace(b"middle\0", b"a\tb\nc\xff\0"))
    assert [function for function, _, _ in program.symbolize()] == ["inner", r"a\x09b\nc\xff", "outer"]


# Separate debug files

@pytest.mark.parametrize("name", ["program.debug", "other.dbg", ".debug/other.dbg"])
def test_a_debug_link_is_followed(program, folder, name):
    program.split(folder / name, link=True)
    assert program.symbolize() == program.frames


def test_the_build_id_folder_serves_even_when_the_binary_is_gone(program, folder):
    program.split(program.build_id_file(folder))
    assert program.symbolize("/program", root=folder) == program.frames
    program.path.unlink()
    assert program.symbolize("/program", root=folder) == program.frames


@pytest.mark.parametrize("relative", [False, True])
def test_names_that_dwz_moved_are_found_and_checked(folder, require, relative):
    require("dwz")
    program, twin = Program(folder), Program(folder, name="twin.c")
    shared = folder / "shared.debug"
    tool("dwz", "--multifile", shared, *["--relative"] * relative, program.path, twin.path)
    shared.chmod(0o644)
    program.split(folder / "program.debug")
    assert program.symbolize() == program.frames

    wrong = shared.read_bytes().replace(bytes.fromhex(build_id_of(shared)), bytes(20))
    shared.write_bytes(wrong)
    assert "middle" not in [function for function, _, _ in program.symbolize()]
    shared.unlink()
    os.mkfifo(shared)
    assert program.symbolize()[-1] == program.frames[-1]


def test_a_binary_of_another_build_names_nothing(program):
    result = symbolize(program.path, "ab" * 20, [program.address])
    assert (result.returncode, result.stdout) == (1, "!replaced\n")
    assert "build ID" in result.stderr
    assert program.symbolize(build_id="") == []


def test_a_debug_file_of_another_build_names_nothing(program, folder):
    program.split(folder / "program.debug", link=True)
    Program(folder, name="other.c", source="\n" + C_SOURCE).split(folder / "program.debug")
    assert program.symbolize() == []


def test_a_binary_without_a_build_id_is_used_but_not_its_debug_file(folder):
    program = Program(folder, "-Wl,--build-id=none")
    assert program.symbolize() == program.frames
    program.split(folder / "program.debug", link=True)
    assert program.symbolize() == []


# Bad input

@pytest.mark.parametrize("make", [
    os.mkfifo, os.mkdir, Path.touch, lambda path: None, lambda path: path.symlink_to(path),
    lambda path: path.symlink_to("/dev/zero"), lambda path: path.write_bytes(random.Random(1).randbytes(999)),
], ids=["FIFO", "folder", "empty", "missing", "loop", "device", "garbage"])
def test_what_is_not_an_elf_file_is_refused_without_waiting(folder, make):
    make(folder / "file")
    result = symbolize(folder / "file", "", ["1000"])
    assert (result.returncode, frames_in(result)) == (1, {})
    assert "no readable ELF file" in result.stderr


def test_a_truncated_or_damaged_file_ends_in_good_order(program):
    whole, generator = program.path.read_bytes(), random.Random(5)
    debug_start = int(re.search(r"\.debug_info +\w+ +\w+ (\w+)", tool("readelf", "-SW", program.path))[1], 16)
    variants = [whole[:length] for length in (4, 63, 64, 1000, len(whole) // 2, len(whole) - 1)]
    for _ in range(60):
        variants.append(bytearray(whole))
        for _ in range(generator.choice([1, 8, 64])):
            variants[-1][generator.randrange(debug_start, len(whole))] = generator.randrange(256)

    named = 0
    for variant in variants:
        program.path.write_bytes(variant)
        result = symbolize(program.path, program.build_id, [program.address])
        assert result.returncode in (0, 1)
        named += program.address in frames_in(result)
    assert 0 < named < len(variants)


@pytest.mark.parametrize("line", ["main", "", "-1", "12 34", "1" * 17, "0" * 99])
def test_a_line_that_is_no_address_is_refused(program, line):
    result = symbolize(program.path, program.build_id, [program.address, line])
    assert (result.returncode, result.stdout) == (1, "")
    assert "line 2 is not" in result.stderr


def test_a_build_id_cannot_be_a_path(program):
    assert symbolize(program.path, "../../x", [program.address]).returncode == 2


# Roots and owners

def test_links_and_dots_stay_inside_the_root(program, folder):
    root = folder / "root"
    (root / "lib").mkdir(parents=True)
    (root / "absolute").symlink_to(program.path)
    (root / "relative").symlink_to("../program")
    (root / "bin").symlink_to("/lib")
    shutil.copy(program.path, root / "lib/inside")

    for path in ("/absolute", "/relative", "/../program", "/lib/../../program"):
        assert program.symbolize(path, root=root) == []
    assert program.symbolize("/../bin/../bin/./inside", root=root) == program.frames


def test_the_plain_path_serves_once_the_process_has_gone(program):
    assert program.symbolize(root="/proc/0/root") == program.frames


@pytest.mark.root
def test_another_mount_namespace_is_seen_only_with_privilege(program, folder, start_sleeper, as_user):
    inside = folder / "inside"
    inside.mkdir()
    root = start_sleeper("unshare", "--mount",
                         setup=f"mount -t tmpfs -o mode=755 none {inside} && cp {program.path} {inside}")
    path = inside / "program"

    assert not path.exists()
    assert program.symbolize(path, root=root) == program.frames
    assert program.symbolize(path, root=root, command=as_user(BOB, "sys_ptrace")) == program.frames
    assert program.symbolize(path, root=root, command=as_user(BOB)) == []
    assert program.symbolize(root=root, command=as_user(BOB)) == program.frames


@pytest.mark.root
@pytest.mark.parametrize("closed", ["file", "folder"])
@pytest.mark.parametrize("owner, group, mode, readable", [
    (0, 0, 0o700, False), (ALICE, 0, 0o700, True), (0, BOB, 0o750, True), (0, 0, 0o750, False),
    (0, BOB, 0o705, False), (0, 0, 0o705, True),
])
def test_a_user_learns_only_what_they_could_read(program, folder, start_sleeper, closed, owner, group, mode,
                                                 readable):
    alice = ["setpriv", f"--reuid={ALICE}", f"--regid={ALICE}", f"--groups={BOB}"]
    path = program.path if closed == "file" else folder
    os.chown(path, owner, group)
    path.chmod(mode)

    assert (subprocess.run([*alice, "test", "-r", program.path]).returncode == 0) == readable
    assert program.symbolize(root=start_sleeper(*alice), uid=ALICE) == (program.frames if readable else [])


@pytest.mark.root
def test_an_access_list_that_shuts_a_user_out_is_respected(program):
    owner, user, group, mask, others, anyone = 1, 2, 4, 16, 32, 0xffffffff
    entries = [(owner, 7, anyone), (user, 0, ALICE), *((tag, 5, anyone) for tag in (group, mask, others))]
    assert program.symbolize(uid=ALICE) == program.frames
    os.setxattr(program.path, "system.posix_acl_access",
                struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries))
    assert program.symbolize(uid=ALICE) == []


@pytest.mark.root
def test_the_user_who_named_the_file_counts_and_not_who_has_the_pid_now(program, folder):
    program.split(folder / "program.debug")
    (folder / "program.debug").chmod(0o600)
    assert program.symbolize(uid=0) == program.frames
    assert program.symbolize(uid=ALICE) == []
    assert program.symbolize(uid=0, root="/proc/0/root") == []


# The sandbox

@pytest.mark.root
@pytest.mark.parametrize("uid", [0, BOB])
def test_privilege_is_gone_and_limits_are_set_before_input_is_read(program, as_user, cleanup, uid):
    command = as_user(uid, "sys_ptrace", "dac_read_search")
    child = cleanup.enter_context(subprocess.Popen(
        [*command, OWN_ROOT, program.path, program.build_id, "0"], stdin=subprocess.PIPE,
        stdout=subprocess.PIPE))
    cleanup.callback(child.kill)

    def status_of(pid):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return {line.split(":")[0]: line.split()[1:] for line in lines}
    wait_for(lambda: status_of(child.pid)["Seccomp_filters"] != status_of("self")["Seccomp_filters"])
    status = status_of(child.pid)
    limits = dict(re.findall(r"Max (.*?)  +\w+ +(\w+)", Path(f"/proc/{child.pid}/limits").read_text()))

    assert status["Uid"] == status["Gid"] == [str(uid or NOBODY)] * 4 and status["Groups"] == []
    assert [int(status[f"Cap{kind}"][0], 16) for kind in ("Inh", "Prm", "Eff", "Amb")] == [0] * 4
    assert status["NoNewPrivs"] == ["1"]
    assert (limits["cpu time"], limits["core file size"]) == ("20", "0")
    assert int(limits["file size"]) <= 32 << 20
    assert b"__asan_init" in SYMBOLIZE.read_bytes() or int(limits["data size"]) <= 1 << 30
    theirs, ours = (Path(f"/proc/{pid}/oom_score_adj").read_text() for pid in (child.pid, "self"))
    assert theirs == ours, "outside the shipped unit, its death may take the daemon along"
    assert b"middle" in child.communicate(program.address.encode())[0]


PROBE = r"""
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>
#define TRY(call) if ((call) >= 0 || errno != EPERM) dprintf(2, "allowed: %s\n", #call)
void *dwarf_getsrc_die(void)
{
    TRY(socket(AF_INET, SOCK_STREAM, 0));
    TRY(socket(AF_UNIX, SOCK_STREAM, 0));
    TRY(open(__FILE__, O_RDONLY));
    TRY(unlink(__FILE__));
    TRY(execl(__FILE__, "probe", NULL));
    dprintf(2, "probed\n");
    return NULL;
}
"""


def test_code_that_runs_in_libdws_place_gets_no_socket_or_file(program, folder):
    (folder / "probe.c").write_text(PROBE)
    tool("gcc", "-shared", "-fPIC", "-o", folder / "probe.so", folder / "probe.c")
    command = [shutil.which("env"), f"LD_PRELOAD={folder}/probe.so", "ASAN_OPTIONS=verify_asan_link_order=0",
               SYMBOLIZE]
    assert symbolize(program.path, program.build_id, [program.address], command=command).stderr == "probed\n"


# Runs a command with only the named system calls allowed, as systemd would.
FILTER = """
import ctypes, errno, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x50000 | errno.EPERM))
for name in sys.argv[1].split():
    seccomp.seccomp_rule_add(rules, 0x7fff0000, seccomp.seccomp_syscall_resolve_name(name.encode()), 0)
assert seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[2], sys.argv[2:])
"""


def filter_of(*units):
    def expand(name):
        if not name.startswith("@"):
            return {name}
        members = re.findall(r"^ +([@\w-]+)$", tool("systemd-analyze", "syscall-filter", name), re.MULTILINE)
        return set().union(*map(expand, members))

    allowed = set()
    text = "".join((SOURCE / "systemd" / unit).read_text() for unit in units)
    for denies, names in re.findall(r"^SystemCallFilter=(~?)(.*)", text, re.MULTILINE):
        calls = set().union(*map(expand, names.split()))
        allowed = allowed - calls if denies else allowed | calls
    return [sys.executable, "-c", FILTER, " ".join(allowed - {"openat2"})]  # RestrictSUIDSGID= takes that


@pytest.mark.root
def test_it_works_under_the_units_filter_and_never_keeps_a_capability(program, as_user, require):
    require("systemd-analyze")
    plain = filter_of("memmond.service.in")
    assert program.symbolize(command=as_user(BOB, wrapper=plain)) == program.frames

    result = symbolize(program.path, program.build_id, [program.address],
                       command=as_user(BOB, "sys_ptrace", wrapper=plain))
    assert (result.returncode, result.stdout) == (1, "")
    assert "cannot drop capabilities" in result.stderr
