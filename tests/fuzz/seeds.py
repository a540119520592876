"""Writes a fuzz target's first inputs and its dictionary: seeds.py TARGET SEED-FOLDER DICTIONARY"""

import json
import re
import struct
import sys
import zlib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# A dictionary is the short strings in these files, so it keeps up with them.
SOURCES = {
    "procfs": ["procfs/cgroup.c", "procfs/host.c", "procfs/process.c", "procfs/slow.c", "procfs/workload.c"],
    "settings": ["config/*.c"],
    "message": ["ingest/message.c", "model/pool.h", "runtime/node/runtime.c"],
    "kills": ["procfs/kill-report.c"],
    "hsperf": ["procfs/hsperf.c"],
    "incident": ["incident/json.c", "cli/commands/incident-report.c", "model/kill.c"],
    "diff": ["cli/diff/saved-heap.c", "cli/diff/names.c"],
    "replay": ["cli/replay/*.c"],
    "http": ["http/*.c", "fields/fields.c", "model/profile.c"],
    "words": ["http/negotiate.c", "agent/jvm/options.c", "agent/jvm/names.c", "base/units.c"],
}

# Where numbers go wrong, as text and as little-endian doubles and floats.
NUMBERS = [b"18446744073709551615", b"9223372036854775808", b"4294967296", b"1e308", b"1e-320", b"-0"]
FLOATS = [struct.pack(kind, sign * value) for kind, largest in (("<d", 1e308), ("<f", 3e38))
          for sign in (1, -1) for value in (largest, 1 / largest, float("inf"))]


def dictionary(target):
    words = set(FLOATS if target == "state" else NUMBERS if target in SOURCES else [])
    for pattern in SOURCES.get(target, []):
        paths = list((ROOT / "src").glob(pattern))
        assert paths, f"src/{pattern} is gone"
        for path in paths:
            strings = re.findall(rb'#include.*|\'"\'|"((?:[^"\\\n]|\\.)*)"', path.read_bytes())
            words.update(word for word in strings if re.fullmatch(rb"[^%\\]{1,32}", word))
    return "".join('"' + "".join(f"\\x{byte:02x}" for byte in word) + '"\n' for word in sorted(words))


def parts(*lists):
    """For fuzz_choose(): one list of seeds for each part, in order."""
    return [bytes([index]) + (seed.encode() if isinstance(seed, str) else seed)
            for index, seeds in enumerate(lists) for seed in seeds]


def procfs():
    status = ("Uid:\t1000\t0\t0\t0\nGid:\t5\t5\t5\t5\nGroups:\t4 24 \nNSpid:\t4021\t1\nVmRSS:\t 1024 kB\n"
              "RssAnon:\t 512 kB\nVmSwap:\t 0 kB\nShdPnd:\t0000000000000100\n")
    pod = f"0::/kubepods.slice/kubepods-pod{'1234567_a' * 4}.slice/cri-{'0f' * 32}.scope"
    return parts(
        ["12 (a) b) S 1 12 12 0 -1 4194560 103 0 2 0 0 0 0 0 20 0 1 0 5821 9\n", "1372 224 199 5 0 123 0\n",
         "0.20 0.18 0.12 1/80 11206\n", "  1 100000 65536\n  0 1000 1\n",
         "7f1c2a400000-7f1c2aba3000 rw-s 00000000 00:01 2051   /memfd:memmon (deleted)\n"],
        [status, "MemTotal: 9 kB\nMemFree: 1 kB\nMemAvailable: 5 kB\nSwapTotal: 2 kB\nSwapFree: 1 kB\n",
         "Max data size   0   4096   bytes\nMax address space   unlimited   unlimited   bytes\n",
         "Pss: 8 kB\nPrivate_Clean: 4 kB\nPrivate_Dirty: 4 kB\nLazyFree: 0 kB\nSwapPss: 0 kB\n"],
        [status, "java\0-jar\0a.jar\0\0"],
        ["max\n", "4096\nactive_file 1\ninactive_file 2\nslab_reclaimable 3\nswapcached 4\n",
         "total_active_file 1\ntotal_inactive_file 2\ntotal_swap 3\nhierarchical_memory_limit 4096\n",
         "oom 2\noom_kill 1\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=1234\n"],
        [pod, pod + "\n", "4:cpu,memory:/a\n1:name=systemd:/user.slice/user@1.service/a.service\n"],
        ["36 27 0:32 / /a\\040b rw,relatime shared:9 - proc proc rw,hidepid=2\n"])


def settings():
    # The example has its defaults commented out.
    example = re.findall(r"^#?( *(?:- )?\w+:.*?)(?: +#.*)?$", (ROOT / "etc/memmond.yml").read_text(), re.M)
    return parts(
        ["\n".join(example),
         "process_names:\n- name: '{{.Comm}}:{{ .Matches.port }}'\n  cmdline: ['--port=(?P<port>\\d+)']\n",
         "process_names:\n- {comm: [java], exe: [/usr/bin/java], user: [app], unit: ['*.service'],\n"
         "   name: '{{.ExeBase}}{{.ExeFull}}{{.Username}}{{.PID}}{{.StartTime}}{{.Cgroups}}'}\n"
         "- {cgroup: &all [/], exclude: true}\n- {cgroup: *all}\n",
         "process_names:\n- cmdline: [(?P<a>.)]\n  name: '{{index .Matches \"a\"}} {{- index .Cgroups 0}}'\n",
         "forecast: {overrides: [{group: [leak], warmup: 1h30m, alerts: false}]}\n"],
        ["tls_server_config:\n  cert_file: a\n  key_file: b\n  client_ca: |\n    c\n  min_version: TLS12\n"
         "  client_auth_type: RequireAndVerifyClientCert\n  client_allowed_sans: [a]\n"
         "  curve_preferences: [X25519, CurveP256]\n",
         "basic_auth_users:\n  a: $2y$10$" + "e" * 53, "http_server_config: {http2: false, headers: {}}\n"])


def message():
    pool = {"name": "caf\u00e9", "used_bytes": 5, "consumption_bytes": 4, "committed_bytes": None,
            "limit_bytes": 9}
    line = json.dumps({"version": 1, "pools": [pool]}) + "\n"
    node = [{"heap": pool, "listed": True},
            {"listing": 1, "part": 0, "last": True, "calls": [[1, "f", "a.js", 2, 9, 9, 1, 1]]}]
    return [b'{"version":1,"agent":"jvm"}', 2 * line.encode(),
            "\n".join(json.dumps({"version": 1, "runtime": "node"} | each) for each in node).encode()]


def hsperf():
    def entry(name, value):
        name = name.encode() + b"\0"
        start = 20 + len(name)
        if isinstance(value, int):
            return struct.pack("=IIIc3xI", start + 8, 20, 0, b"J", start) + name + struct.pack("=q", value)
        text = value.encode() + b"\0"
        return struct.pack("=IIIc3xI", start + len(text), 20, len(text), b"B", start) + name + text

    def file(young, collector):
        counters = {
            "generation.0.name": young, "generation.0.maxCapacity": 5 << 20, "generation.0.capacity": 400,
            "generation.0.space.0.name": "eden", "generation.0.space.0.used": 300,
            "generation.0.space.1.maxCapacity": 50, "generation.1.maxCapacity": 1000,
            "generation.1.space.0.used": 100, "collector.1.name": collector, "collector.1.invocations": 2,
            "collector.1.lastEntryTime": 5, "collector.1.lastExitTime": 4, "metaspace.used": 5,
            "metaspace.capacity": 9}
        entries = [entry("sun.gc." + name, value) for name, value in counters.items()]
        entries += [entry("java.rt.vmArgs", "-XX:MaxMetaspaceSize=64m -ea"),
                    entry("sun.rt.createVmBeginTime", 1)]
        prologue = struct.pack("=4B16xII", sys.byteorder == "little", 2, 0, 1, 32, len(entries))
        return b"\xca\xfe\xc0\xc0" + prologue + b"".join(entries)

    return [file("new", "MSC"), file("young", "Shenandoah full"), file("old", "Z")]


def unwind():
    def image(letters, data, instructions):
        """One function of 256 bytes at 0x1000, asked about in its middle."""
        common = b"\0\0\0\0\1z" + letters + b"\0\1\x78\x10" + bytes([len(data)]) + data + b"\x0c\7\x08\x90\1"
        at = 24 + len(common)
        function = struct.pack("<Iiib", at - 16, 0x1000 - at - 8, 256, 0) + instructions
        return (struct.pack("<H4B4i", 0x1080, 1, 0x1b, 3, 0x3b, 0, 1, 0x1000, at)
                + b"".join(struct.pack("<I", len(entry)) + entry for entry in (common, function)))

    return [image(b"PLR", b"\x9b\0\0\0\0\x1b\x1b", bytes.fromhex("41 0e10 8602 43 0d06 0a 0c0708 c6 41 0b")),
            image(b"R", b"\x1b", bytes.fromhex("10 06 02 7600  0f 05 7678 06 2308")),
            image(b"RS", b"\x1b", bytes.fromhex("0f 04 77a001 06")),
            struct.pack("<H3I", 0, 4, 8, 3) + b"GNU\0" + b"build-id"]


def table():
    def write(part, offset, layout, *values):
        data = struct.pack("=" + layout, *values)
        return struct.pack("=BBH", part, len(data), offset) + data

    def steps(jvm, view):
        header, modules, paths, garbage, sites, nodes, jvm_header, survivors, methods, names = range(10)
        outer, inner = (0xfffe << 48 | 42, 0xfffd << 48 | 1 << 16) if jvm else (0x1234, 0x5678)
        seed = bytes([2 * view + jvm]) + write(header, 16, "QIIQQQIIII", 4096, 200, 1, 9, 0, 1, 1, 6, 3, 1)
        seed += write(nodes, 24, "QI12xQI", outer, 0, inner, 1)
        seed += write(sites, 0, "I4x4Q", 2, 9000, 9000, 10, 1024)
        seed += write(header, 72, "4Q", 9000, 9000, 10, 1024) + write(garbage, 0, "QQII", 1, 10, 1024, 0)
        if jvm:
            seed += write(jvm_header, 32, "II12Q", 2, 16, 2, 0, 50, 60, 99, 5, 6, 9, 40, 3, 1, 1)
            seed += write(methods, 0, "4I", 1, 5, 12, 0) + write(names, 0, "16s", b"\0A.b\0A.java\0int")
        else:
            seed += write(modules, 0, "IHH2s", 0, 6, 2, b"id") + write(paths, 0, "6s", b"/bin/a")
            seed += write(header, 1352, "3Q4s", 2, 5, 9, b"pool")
        for poll in range(1, 16 if view == 1 else 3):
            seed += write(*((survivors, 0) if jvm else (sites, 8)), "Q", poll << 24) + write(0, 30, "")
        return seed

    return [steps(jvm, view) for jvm in (0, 1) for view in range(5)]


def state():
    """Each record of the golden file by itself, with four points of history, from this boot or another."""
    golden = (ROOT / "tests/unit/store/state-v1").read_bytes()
    header, rest = golden[:64], zlib.decompress(golden[72:-4], -zlib.MAX_WBITS)
    records = []
    while rest:
        count_offset = 980 + struct.unpack_from("<I", rest, 1)[0]
        end = count_offset + 4 + 16 * struct.unpack_from("<I", rest, count_offset)[0]
        records.append(rest[:count_offset] + struct.pack("<I", 4) + rest[end - 64:end])
        rest = rest[end:]
    absent = records[1].replace(b"leak", b"gone")
    return parts([golden[:-4]], [header + record for record in records]
                 + [header.replace(b"1111", b"0000") + record for record in (records[0], absent)])


def kills():
    killed = b"3,3,9,-;Memory cgroup out of memory: Killed process 7 (a) total-vm:9kB, anon-rss:8kB\n"
    return [b"6,1,9,-;memory: usage 8kB, limit 8kB\n6,2,9,-;oom-kill:constraint=X,oom_memcg=/a,"
            b"task_memcg=/a/\\x5c,task=a,pid=7,uid=0\n" + killed
            + b"6,4,9,-;Tasks in /a are going to be killed due to memory.oom.group set\n" + killed,
            b"Killed /a due to memory pressure for /",
            b'sending SIGTERM to process 7 uid 0 "a": badness 9, VmRSS 5 MiB\nkill failed: No such process']


def incident():
    """The golden file with its lists cut short, and in pieces, since small inputs are tried faster."""
    def shorten(value):
        if isinstance(value, dict):
            return {key: shorten(member) for key, member in value.items()}
        return [shorten(item) for item in value[:2]] if isinstance(value, list) else value

    golden = shorten(json.loads((ROOT / "tests/unit/incident/incident-v1.json").read_text()))
    head = {key: value for key, value in golden.items() if not isinstance(value, (dict, list))}
    least = {key: golden[key] for key in ("version", "id", "time", "count", "kind")}
    seeds = [{**head, "kind": kind} for kind in ("oom-kill", "jvm-oom", "critical-alert")]
    seeds += [{**least, key: golden[key]} for key in golden if key not in head]
    seeds.append({**least, "heap_views": {"growth": {"stacks": [{"growth_bytes_per_second": 5, "frames": [
        {"function": "f<a>", "inlined": True}, {"module": "a", "offset": "0x1f", "build_id": "9f"}]}]}}})
    return [json.dumps(seed, separators=(",", ":")).encode() for seed in seeds]


def diff():
    """Pairs of pprof profiles, which the target divides at "||"."""
    sys.path.insert(0, str(ROOT / "tests/integration"))
    from support.pprof import Frame, profile

    def heap(size, period):
        return profile((size, "std::grow", "load.isra.0", "main"), (size, "load", "retry"),
                       (3 * size, Frame("shop+0x1f", "", 2, build_id="ab"),
                        {"source": "mmap", "cut": "true"}),
                       (900, Frame("Shop.lambda$main$0", "Shop.java", 3, "java"), {"type": "int[]"}),
                       period=period, comment="A comment.")
    return [heap(100, 0), heap(100, 0) + b"||" + heap(900, 1),
            heap(1 << 20, 16384) + b"||" + heap(9 << 20, 4096)]


def replay():
    matrix = [{"metric": {"__name__": "heap_megabytes"},
               "values": [[1769868300, "1"], [1769868360, "1.5e+01"]]}]
    spellings = [
        '\ufeffsep=,\r\n"Time","rss{job=""a""}"\r\n1769868300000,"1,048,576"\r\n1769868360000,null\r\n',
        "Time,a\n2026-01-31T15:05:00+01:00,1 MiB\n2026-01-31 14:06:00.000Z,1536Ki\n",
        "Report\n\nZeit;RSS (MiB);\n1769868300;1;\n# a remark\n1769868360;1,5;\n",
        "time,pid,consumption_bytes\ns,,kB\n0,1,2\n5,1,3\n", "minutes\theap_kb\r1\t1024\r".encode("utf-16"),
        json.dumps({"status": "success", "data": {"resultType": "matrix", "result": matrix}}),
        "Series;Time;Value\na;13/01/2026 2:05 PM;1 MB\nb;13/01/2026 2:05 PM;2 MB\nTotal;;3 MB\n",
        "CMDLINE job\nMEM 1.5 1769868300.1\n", "23:59:00 kbmemfree kbmemused %memused\n00:01:00 1 2 3\n",
        "Sat Jan 31 14:05:00 CET 2026\nNAME MEM USAGE / LIMIT\nweb 1MiB / 2GiB\n",
        '{"status":"error","error":"no"}']
    leak = "t,MiB\n" + "".join(f"{60 * minute},{500 + 20 * minute}\n" for minute in range(25))
    return parts([*spellings, leak], *3 * [[leak, "s,a,b\n0,1M,2M\n"]])


def words():
    return parts(
        ["1.5GiB", "1h30m", "4096"],
        ["[::1]:80", "localhost:1", "https://a:b@127.0.0.1:1/c/", "unix:/run/a"],
        ["application/openmetrics-text;version=1.0.0;q=0.5,text/plain;q=0.4", "gzip;q=0, *"],
        ["sample_bytes=1.5MiB,garbage=200,runtime_dir=run", "off"],
        ["[[Ljava/lang/String;", "LA$$Lambda$14.0x0000000800c01000;", b"[I\xed\xa0\xbd\xed\xb8\x80\xc0\x80"],
        [" caf\u00e9\u202e\x1b\U0001f600 "],
        ["1f\n2\n1f"], ["1\tinner\ta.c\t7\n1\touter\ta.c\t9\n2\t\t\t0\n"])


def http():
    """Each route of the API's description on both sockets, with a sample of each of its parameters."""
    document = json.loads((ROOT / "src/web/openapi.json").read_text())
    values = {"subject": "process", "pid": 7, "enabled": "true", "view": "growth", "sort": "comm", "limit": 2,
              "sparkline": 4, "agent": "native", "kind": "oom-kill", "sample_bytes": "1K", "timeout": "1s"}
    headers = ["Host: localhost:1\r\nAccept-Encoding: gzip\r\nAccept: application/openmetrics-text\r\n",
               "Host: [::1]\r\nIf-None-Match: x\r\nAuthorization: Basic YTpi\r\n"]
    seeds = []
    routes = document["paths"] | {"/": {"get": {}}, "/assets/app.js": {"head": {}}}
    shared = document["components"]["parameters"]
    for route, operations in routes.items():
        [(method, operation)] = operations.items()
        parameters = [shared[each["$ref"].split("/")[-1]] if "$ref" in each else each
                      for each in operation.get("parameters", ())]
        query = "&".join(f"{each['name']}={values[each['name']]}" for each in parameters
                         if each["in"] == "query" and each["name"] in values)
        seeds += [f"{method.upper()} {route.format(pid=7, name='leak', id=1)}{tail} HTTP/1.1\r\n{header}\r\n"
                  for tail, header in zip(("", f"?{query}"), headers)]
    seeds += ["GET /processes/7/debug/pprof/heap?seconds=1 HTTP/1.0\r\n\r\n", seeds[0] + seeds[-1],
              "GET /api/v1/groups/le%61k/heap HTTP/1.1\r\n"
              "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"]
    return parts(seeds, seeds)


def helper():
    """More numbers than there are operations, each with zeros and with text for its arguments."""
    screening = struct.pack("=II16s16x", 1, 8, b"table-screening") + struct.pack("=iiQ", 1, 0, 0) * 64
    return parts([screening], [bytes([number]) + arguments for number in range(32)
                               for arguments in (bytes(64), bytes(16) + b"hsperfdata_root")])


if __name__ == "__main__":
    name, folder, dictionary_path = sys.argv[1:]
    for number, seed in enumerate(globals()[name]()):
        Path(folder, str(number)).write_bytes(seed)
    Path(dictionary_path).write_text(dictionary(name))
