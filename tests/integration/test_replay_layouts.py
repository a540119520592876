"""memmon replay on made-up rows in the layouts of monitoring tools and spreadsheets."""

import csv
import io
import json

import pytest

from support import MEMMON, MIB
from support.daemon import run

# Each layout holds 100 MiB, and 200 MiB a minute later. The fields are filled in for each of the two.
SAMPLES = [
    {"n": n, "mib": 100 * (n + 1), "kib": 102400 * (n + 1), "bytes": 100 * MIB * (n + 1), "s": 60 * n,
     "unix": 1769868300 + 60 * n, "clock": f"14:0{5 + n}:00", "pm": f"02:0{5 + n}:00 PM",
     "date": f"2026-01-31 14:0{5 + n}:00", "iso": f"2026-01-31T14:0{5 + n}:00Z"}
    for n in range(2)
]

SYSSTAT = "Linux 6.1.0 (box) \t01/31/26 \t_x86_64_\t(2 CPU)\n\n"
SAR = " kbmemfree kbavail kbmemused %memused kbbuffers\n"
PIDSTAT = " UID PID minflt/s majflt/s VSZ RSS %MEM Command\n"
DOCKER = ("CONTAINER ID   NAME   CPU %   MEM USAGE / LIMIT   MEM %   NET I/O   BLOCK I/O   PIDS\n"
          "0a1b2c3d4e5f   web   0.50%   {mib}MiB / 1.944GiB   5.02%   1.2kB / 0B   0B / 0B   7\n")
KUBECTL = "NAME   CPU(cores)   MEMORY(bytes)\nweb-0   3m   {mib}Mi\n"
TOP = ("top - {clock} up  3:42,  1 user,  load average: 0.10, 0.20, 0.30\n"
       "Tasks: 102 total,   5 running,  97 sleeping,   0 stopped,   0 zombie\n"
       "%Cpu(s): 50.0 us, 50.0 sy,  0.0 ni,  0.0 id,  0.0 wa,  0.0 hi,  0.0 si,  0.0 st\n"
       "MiB Mem :  2000.0 total,  1000.0 free,   400.0 used,   600.0 buff/cache\n\n"
       "  PID USER  PR  NI    VIRT    RES    SHR S  %CPU  %MEM     TIME+ COMMAND\n"
       "   42 web   20   0  900000 {kib}   2000 S   1.0   5.0   0:00.1{n} job\n\n")
FREE = "  total  used  free  shared  buff/cache  available\nMem: 900 {mib} 5 6 7 8\nSwap: 0 0 0\n\n"
VMSTAT = ("procs ---memory--- --swap-- --timestamp--\n r  b  swpd  free  buff  cache  si  so  CET\n",
          " 1  0  0  5000  60  {kib}  0  0 {date}\n")
INFLUX = ("#group,false,false,true,false,false,true\n#datatype,string,long,dateTime:RFC3339,"
          "dateTime:RFC3339,long,string\n#default,_result,,,,,\n,result,table,_start,_time,_value,_field\n")

# What comes first, a sample, what comes last, and the options without which the layout is refused.
LAYOUTS = {
    "Grafana": ('"Time","web"\n', "{date},{mib} MiB\n", "", ""),
    "Grafana, unformatted": ('"Time","eu-west-gb"\n', "{unix}000,{bytes}\n", "", ""),
    "Grafana, an empty series": ("Time,Pod 1,Pod 2\n", "{iso},null,{bytes}\n", "", ""),
    "Grafana, series as rows": ("sep=;\nSeries;Time;Value\n", '"web";"{iso}";{bytes:,}.000\n', "", ""),
    "netdata": ("time,free,used,cached,buffers\r\n", "{date},900.5,{mib},30.25,4\r\n", "", ""),
    "netdata, a cgroup": ("time,ram\n", "{date},{mib}\n", "", "--size-unit=MiB"),
    "mprof": ("CMDLINE job -a 1,2 | x\n", "MEM {mib}.000000 {unix}.0000\nCHLD 0 5.0 {unix}.1\n",
              "FUNC f 1.0 1769868300.0 2.0 1769868301.0 0\n", ""),
    "psrecord": ("# Elapsed time   CPU (%)     Real (MB)   Virtual (MB)\n",
                 "  {s}.000  5.000  {mib}.000  900.000\n", "", ""),
    "psrecord, CSV": ("elapsed_time,nproc,cpu,mem_real,mem_virtual\n", "{s}.0,1,0.0,{mib}.0,900.0\n", "", ""),
    "docker stats": ("", "\x1b[2J\x1b[H" + DOCKER, "", "--interval=1m"),
    "docker stats after date": ("", "Sat Jan 31 {clock} CET 2026\n" + DOCKER, "", ""),
    "docker stats, formatted": ("", "{date},web,0.50%,{mib}MiB / 2GiB\n", "", ""),
    "kubectl top": ("", KUBECTL, "", "--interval=1m"),
    "kubectl top after date": ("", "--- {iso} ---\n" + KUBECTL, "", ""),
    "sar": (SYSSTAT + "14:04:00" + SAR, "{clock} 5 6 {kib} 0,64 7\n", "Average: 5 6 7 0,64 7\n", ""),
    "sar, more sections": (SYSSTAT + "02:04:00 PM tps\n02:05:00 PM 9\n\n02:04:00 PM" + SAR,
                           "{pm} 5 6 {kib} 0.64 7\n",
                           "\n02:04:00 PM kbswpfree kbswpused %swpused kbswpcad %swpcad\n"
                           "02:05:00 PM 1 2 3 4 5\n", ""),
    "sadf -d": ("# hostname;interval;timestamp;kbmemfree;kbavail;kbmemused;%memused\n",
                "box;60;{date} UTC;5;6;{kib};0.64\n", "box;-1;2026-01-31 15:00:00 UTC;LINUX-RESTART\n", ""),
    "pidstat": (SYSSTAT, "14:04:00" + PIDSTAT + "{clock} 0 42 0.00 0.00 900000 {kib} 0.05 job\n\n",
                "Average:" + PIDSTAT + "Average: 0 42 0.00 0.00 900000 5 0.05 job\n", ""),
    "pidstat -hH": (SYSSTAT + "# Time" + PIDSTAT, "{unix} 0 42 0.00 0.00 900000 {kib} 0.05 job\n", "", ""),
    "top -b": ("", TOP, "", ""),
    "ps u": ("", "USER PID %CPU %MEM VSZ RSS TTY STAT START TIME COMMAND\n"
             "web 42 0.0 0.1 900000 {kib} ? Ss 09:00 0:0{n} job -v\n", "", "--interval=1m"),
    "atop -m": ("", "ATOP - box   2026/01/31  {clock}   ------   1m0s elapsed\n"
                "MEM | tot 2.0G | free 1.0G | cache 9.0M | buff 1.0M | slab 2.0M |\n\n"
                " PID TID MINFLT VSIZE RSIZE MEM CMD 1/1\n 42 - 0 900.0M {mib}.0M 5% job\n", "", ""),
    "atopsar -m": ("box 6.1.0 x86_64 2026/01/31\n\n14:04:00 memtotal memfree buffers cached _mem_\n",
                   "{clock} 900M 5M 6M {mib}M\n", "", "--column=cached"),
    "free -s": ("", FREE, "", "--interval=1m --size-unit=MiB"),
    "free -h -s": ("", FREE.replace("{mib}", "{mib}Mi"), "", "--interval=1m"),
    "vmstat -t": (*VMSTAT, "", "--column=cache --size-unit=KiB"),
    "dstat": ('"Dstat 0.8.0 CSV output"\n"Host:","box",,,,"User:","web"\n"system","memory usage",,,\n'
              '"time","used","free","buff","cach"\n', "01-02 {clock},{bytes}.0,5.0,6.0,7.0\n", "", ""),
    "CloudWatch": ("Id,m1\nStatusCode,Complete\nMessages,\nFull label,mem_used\nLabel,mem_used\n",
                   "2026/01/31 {clock},{bytes}\n", "", ""),
    "InfluxDB 1": ("name,tags,time,used_bytes\n", "mem,host=box,{unix}000000000,{bytes}\n", "", ""),
    "InfluxDB 2": (INFLUX, ",,0,2026-01-01T00:00:00Z,{iso},{bytes},rss_bytes\n", "", ""),
    "times of day": ("Timestamp,Ram\n", "{clock},{mib}MiB\n", "", ""),
    "blanks": ("seconds RSS (MiB)\n", "{s} {mib}\n", "", ""),
    "Markdown": ("| time | RSS (MiB) |\n|---|---|\n", "| {date} | {mib} |\n", "", ""),
    "more columns": (",RSS (MiB),CPU %,Notes,Date,Time,threads\n", "{n},{mib},5,ok {n},31.01.2026,{pm},8\n",
                     "Total,300,10,,,,16\n", ""),
    "other delimiters in a note": ("seconds,note,MiB\n", "{s},a;b|c,{mib}\n", "", ""),
    "a unit in a column": ("timestamp,value,unit\n# made, up\n", "{unix},{kib},KiB\n", "", ""),
    "a loop of date and ps": ("", "{date}\n  PID   RSS\n   42 {kib}\n", "", "--size-unit=KiB"),
    "a loop of date and docker": ("", "{date}\nweb {mib}MiB / 2GiB\n", "", ""),
    "sizes alone": ("RSS (MiB)\n", "{mib}\n", "", "--interval=1m"),
    "no header": ("", "{unix},7,{bytes}\n", "", "--column=3"),
    "wide brackets": ("seconds,RSS （MiB）\n", "{s},{mib}\n", "", ""),
    "a foreign size": ("Temps;Mémoire (Mo)\n", "{s};{mib}\n", "", "--size-unit=MiB"),
    "a foreign time": ("Minuten;RSS (MiB)\n", "{n};{mib}\n", "", "--time-unit=min"),
    "pages": ("seconds,pages\n", "{s},{kib}\n", "", "--size-unit=1KiB"),
    "day first": ("Time,RSS (MiB)\n", "13/01/2026 {clock},{mib}\n", "", ""),
    "day or month first": ("Time,RSS (MiB)\n", "01/02/2026 {clock},{mib}\n", "", "--date-order=dmy"),
    "thousands or decimals": ("seconds;KiB\n", '{s};{kib:,}\n', "", "--decimal-mark=point"),
}


def replay(text, *arguments):
    return run(MEMMON, "replay", *arguments, "-", input=text)


def text_of(layout, samples=SAMPLES):
    first, sample, last, _ = LAYOUTS[layout]
    return first + "".join(sample.format(**fields) for fields in samples) + last


def points_of(text, *arguments):
    result = replay(text, "--output=csv", *arguments)
    assert result.returncode == 0, result.stderr
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    return [(float(row["seconds"]) - float(rows[0]["seconds"]), float(row["consumption_bytes"]) / MIB)
            for row in rows]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_is_read_or_refused_with_the_option_that_settles_it(layout):
    options = LAYOUTS[layout][3].split()

    assert points_of(text_of(layout), *options) == [(0, 100), (60, 200)]
    for option in options:
        refusal = replay(text_of(layout), "--output=json", *set(options) - {option})
        assert (refusal.returncode, refusal.stdout) == (1, "") and option.split("=")[0] in refusal.stderr


@pytest.mark.parametrize("layout", ["netdata", "times of day", "more columns"])
def test_the_newest_row_may_come_first(layout):
    assert points_of(text_of(layout, SAMPLES[::-1])) == [(0, 100), (60, 200)]


@pytest.mark.parametrize("text, cure", [
    ("RESET\nMEM box 1769868300 2026/01/31 14:05:00 60 4096 500 100\nSEP\n", "atop -m"),
    ("box\t60\t2026-01-31 14:05:00 UTC\t-\tkbmemfree\t500\n", "sadf -d"),
    (SYSSTAT + "14:04:00 tps\n14:05:00 9\n", "pidstat -r"),
    ('{"sysstat": {"hosts": []}}', "another tool's CSV"),
    ('{"MemUsage": "1MiB / 2GiB"}\n{"MemUsage": "2MiB / 2GiB"}\n', "another tool's CSV"),
])
def test_a_layout_that_is_not_read_says_what_to_give_instead(text, cure):
    result = replay(text)

    assert result.returncode == 1 and cure in result.stderr


def test_a_megabyte_means_what_it_means_in_the_tool():
    grafana = replay('"Time","web"\n2026-01-31 14:05:00,200 MB\n', "--output=json")
    psrecord = replay(text_of("psrecord"), "--output=json")

    assert (json.loads(grafana.stdout)["peak_bytes"], grafana.stderr) == (200e6, "")
    assert (json.loads(psrecord.stdout)["peak_bytes"], psrecord.stderr) == (200 * MIB, "")


@pytest.mark.parametrize("output", ["table", "json", "csv"])
def test_what_is_assumed_is_said_in_every_format(output):
    warnings = replay("time,rss,load\n0,1048576,1\n", f"--output={output}").stderr

    assert all(option in warnings for option in ("--size-unit", "--time-unit", "--column"))


SEVERAL = {
    "columns": "seconds,web,web-2\n0,100M,1M\n60,200M,2M\n",
    "labels": "pod,seconds,MiB\nweb,0,100\nweb,60,200\nweb-2,1,1\nweb-2,61,2\n",
    "labels of any name": "seconds,Dienst,MiB\n0,web,100\n0,web-2,1\n60,web,200\n60,web-2,2\n",
    "Prometheus": json.dumps([
        {"metric": {"__name__": "rss_bytes", "pod": pod}, "values": [[0, str(size)], [60, str(2 * size)]]}
        for pod, size in [("web", 100 * MIB), ("web-2", MIB)]]),
}


@pytest.mark.parametrize("layout", SEVERAL)
def test_several_series_give_a_row_each_and_column_picks_one(layout):
    text = SEVERAL[layout]
    series = json.loads(replay(text, "--output=json").stdout)["series"]
    rows = csv.DictReader(io.StringIO(replay(text, "--output=csv").stdout))

    assert [one["peak_bytes"] for one in series] == [200 * MIB, 2 * MIB] and "web-2" in series[1]["name"]
    assert [(row["name"], int(row["peak_bytes"])) for row in rows] == [
        (one["name"], one["peak_bytes"]) for one in series]
    assert "200.0 MiB" in replay(text).stdout.splitlines()[1]
    assert points_of(text, "--column=web") == [(0, 100), (60, 200)]
    assert "web-2" in replay(text, "--column=db").stderr


def test_an_earlier_run_is_one_series(tmp_path):
    (tmp_path / "earlier.csv").write_text(SEVERAL["columns"])
    earlier = f"--earlier={tmp_path}/earlier.csv"

    assert "pick it with --column" in replay(SEVERAL["labels"], earlier).stderr
    assert points_of(SEVERAL["labels"], earlier, "--column=web") == [(0, 100), (60, 200)]


def test_a_name_stays_text(tmp_path):
    (tmp_path / "names.csv").write_bytes(b'seconds,"=1+1","a\x1b[2J\n""b",caf\xe9\n0,1M,2M,3M\n')
    table, rows, document = (run(MEMMON, "replay", f"--output={output}", tmp_path / "names.csv").stdout
                             for output in ("table", "csv", "json"))

    assert "\x1b" not in table + rows + document and len(table.splitlines()) == 4
    assert rows.splitlines()[1].startswith("'=1+1,")
    assert json.loads(document)["series"][1]["name"] == 'a\x1b[2J\n"b'
