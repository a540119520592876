"""memmon replay."""

import csv
import io
import json
import time
from datetime import datetime, timezone
from urllib.parse import urlencode

import pytest

from support import MEMMON, MIB, field_names, wait_for
from support.daemon import run

START = 1769868300

# 1 MiB a minute from 100 MiB, which reaches 400 MiB in five hours.
LEAK = [(second, 100 * MIB + second * MIB // 60) for second in range(0, 5 * 3600, 10)]
SAWTOOTH = [(second, (200 + second % 300 // 3) * MIB) for second in range(0, 5 * 3600, 10)]


def as_csv(points):
    return "seconds,bytes\n" + "".join(f"{second},{size}\n" for second, size in points)


def replay(text, *arguments):
    return run(MEMMON, "replay", *arguments, "-", input=text)


def output(text, *arguments):
    result = replay(text, *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def rows_of(text, *arguments):
    return list(csv.DictReader(io.StringIO(output(text, "--output=csv", *arguments))))


def summary_of(text, *arguments):
    return json.loads(output(text, "--output=json", *arguments))


def test_a_leak_is_growing_and_alerts_before_its_limit():
    rows = rows_of(as_csv(LEAK), "--limit=400M")
    late = rows[len(rows) * 3 // 4]

    assert (rows[0]["trend"], rows[0]["alert"], rows[0]["time_to_limit_seconds"]) == ("learning", "none", "")
    assert late["trend"] == "growing" and late["alert"] != "none"
    assert float(late["growth_bytes_per_second"]) == pytest.approx(MIB / 60, rel=0.05)
    assert float(late["time_to_limit_seconds"]) == pytest.approx(5 * 3600 / 4, rel=0.15)


def test_a_sawtooth_raises_no_alert_and_stays_under_its_ceiling():
    summary = summary_of(as_csv(SAWTOOTH), "--limit=400M")

    assert summary["alerts"] == []
    assert summary["ceiling_bytes"] >= summary["peak_bytes"] == max(size for _, size in SAWTOOTH)


def test_csv_has_a_row_for_each_row_with_its_own_time_and_the_daemons_fields():
    rows = rows_of("s,bytes\n-1,100\n0.1,200\n0.1234567891,null\n1769868300.125,150\n", "--limit=160")

    assert [row["seconds"] for row in rows] == ["-1", "0.1", "0.1234567891", "1769868300.125"]
    assert [row["padded_bytes"] for row in rows] == ["100", "225", "", "200"]
    assert [row["headroom_bytes"] for row in rows] == ["60", "0", "", "10"]
    assert list(rows[0])[0] == "seconds" and set(list(rows[0])[1:]) <= set(field_names())


def test_the_summary_agrees_with_the_rows():
    text = as_csv(LEAK + [(second + 5 * 3600, size) for second, size in SAWTOOTH])
    rows, summary = rows_of(text, "--limit=400M"), summary_of(text, "--limit=400M")

    def alert_at(second):
        return next((span["alert"] for span in summary["alerts"]
                     if span["start_seconds"] <= second < (span["end_seconds"] or float("inf"))), "none")

    assert summary["samples"] == len(rows) and summary["alert_count"] == len(summary["alerts"]) > 0
    assert [alert_at(float(row["seconds"])) for row in rows] == [row["alert"] for row in rows]
    growing = [float(row["seconds"]) for row in rows if row["trend"] == "growing"]
    assert summary["first_growing_seconds"] == growing[0]
    assert str(summary["ceiling_bytes"]) == rows[-1]["ceiling_bytes"]


def test_of_many_alerts_the_summary_keeps_the_earliest_and_the_last():
    text = as_csv((life * 5 * 3600 + second, size) for life in range(25) for second, size in LEAK)
    summary = summary_of(text, "--limit=400M")

    assert summary["alert_count"] > len(summary["alerts"]) == 20
    assert summary["alerts"][-1]["end_seconds"] is None
    assert f"({summary['alert_count'] - 20} more;" in output(text, "--limit=400M")


def test_without_a_limit_there_is_a_trend_but_no_alert():
    summary = summary_of(as_csv(LEAK))

    assert (summary["trend"], summary["alerts"]) == ("growing", [])
    assert summary["limit_bytes"] is summary["headroom_bytes"] is summary["time_to_limit_seconds"] is None


def test_a_longer_horizon_gives_a_leak_a_higher_ceiling():
    short, long = (summary_of(as_csv(LEAK), f"--horizon={horizon}") for horizon in ("5m", "2h"))

    assert short["ceiling_bytes"] < long["ceiling_bytes"]


def test_the_table_plots_the_limit_and_the_alerts():
    lines = output(as_csv((START + second, size) for second, size in LEAK), "--limit=400M").splitlines()
    axis = next(line for line in lines if "0 B +" in line)

    assert lines[0].startswith(" 400.0 MiB |-----") and max(map(len, lines)) == 80
    assert axis.startswith("       0 B +--") and axis[-1] in "WC"
    assert lines[lines.index(axis) + 1].split("  ")[-1].strip() == "2026-01-31 19:04:50 UTC"
    assert lines[-1].endswith(" UTC to the end")


def test_one_sample_has_a_summary_and_no_plot():
    assert output("0s,1M\n").split()[:4] == ["span", "0s", "samples", "1"]


@pytest.mark.parametrize("head, delimiter, encoding", [
    ("", ",", "utf-8"), ("sep=;\r\n", ";", "utf-8-sig"), ("", "\t", "utf-16"),
])
def test_a_formatted_grafana_export_reads_as_its_bytes(tmp_path, head, delimiter, encoding):
    rows = [['"Time"', '"rss{job=""caf\u00e9"",zone=""gb""}"']]
    rows += [[f"{datetime.fromtimestamp(START + second, timezone.utc):%F %T}", f"{size // MIB} MiB"]
             for second, size in SAWTOOTH]
    path = tmp_path / "panel.csv"
    path.write_bytes((head + "".join(delimiter.join(row) + "\r\n" for row in rows)).encode(encoding))

    plain = as_csv((START + second, size) for second, size in SAWTOOTH)
    assert run(MEMMON, "replay", "--output=csv", path).stdout == output(plain, "--output=csv")


def test_a_doubtful_unit_gets_a_warning_that_names_the_cure():
    result = replay("0,1.5 GB\n", "--output=json")

    assert json.loads(result.stdout)["peak_bytes"] == 1536 * MIB and "--si" in result.stderr
    assert summary_of("0s,1.5 GB\n", "--si")["peak_bytes"] == 1.5e9


def test_its_own_rows_and_those_of_watch_can_be_replayed(daemon, spawn):
    rows = output(as_csv(LEAK), "--output=csv")
    assert output(rows, "--output=csv") == rows

    pid = spawn(touch=8 * MIB).pid
    daemon.wait_for_process(pid)
    watched = run(MEMMON, "watch", "--count=1", "--output=csv", f"--url={daemon.url}", str(pid)).stdout
    [row] = csv.DictReader(io.StringIO(watched))
    assert rows_of(watched)[0]["peak_bytes"] == row["consumption_bytes"]


def test_a_bad_row_fails_with_its_line():
    result = replay("0,1\n1,2\n2,\x1b[2J\n", "--output=csv")

    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith('memmon: standard input:3: "\\x1b[2J" is not a size')


@pytest.mark.parametrize("arguments, status, cause", [
    ("", 2, "replay needs FILE"),
    ("--limit=0 -", 2, "--limit takes a size"),
    ("--limit=50% -", 2, "--limit takes a size"),
    ("--horizon=59s -", 2, "from 1m to 7d"),
    ("--horizon=8d -", 2, "from 1m to 7d"),
    ("--size-unit=Mo -", 2, "--size-unit takes a unit"),
    ("--time-unit=week -", 2, "--time-unit takes ns"),
    ("--interval=0 -", 2, "--interval takes a duration"),
    ("--date-order=us -", 2, "--date-order takes dmy"),
    ("--decimal-mark=x -", 2, "--decimal-mark takes point"),
    ("absent.csv", 1, "cannot open absent.csv"),
    (".", 1, "Is a directory"),
    ("-", 1, "no samples"),
])
def test_bad_arguments_are_refused_by_name(tmp_path, arguments, status, cause):
    result = run(MEMMON, "replay", *arguments.split(), input="", cwd=tmp_path)

    assert (result.returncode, result.stdout) == (status, "") and cause in result.stderr


def test_a_failed_write_is_not_blamed_on_the_input():
    result = run("sh", "-c", '"$0" replay --output=csv - >/dev/full', MEMMON, input=as_csv(LEAK))

    assert result.returncode == 1 and result.stderr.startswith("memmon: cannot write")


def test_an_oversized_reply_is_refused():
    assert "larger than 16.0 MiB" in replay("{" + " " * 16 * MIB + "}").stderr


def test_the_replies_of_a_real_prometheus(daemon, start_prometheus):
    prometheus = start_prometheus(daemon)

    def ask(query, route="query_range"):
        now = time.time()
        parameters = urlencode({"query": query, "start": now - 60, "end": now, "step": 0.25})
        return prometheus.client.request(f"/api/v1/{route}?{parameters}").body.decode()

    def long_reply():
        reply = ask("memmond_host_consumption_bytes")
        return any(len(series["values"]) > 4 for series in json.loads(reply)["data"]["result"]) and reply

    reply = wait_for(long_reply, "a few scrapes")
    values = json.loads(reply)["data"]["result"][0]["values"]
    assert [[float(row["seconds"]), row["consumption_bytes"]] for row in rows_of(reply)] == values

    several = summary_of(ask('{__name__=~"memmond_host_(peak|total)_bytes"}'))["series"]
    assert several[1]["name"] == '__name__="memmond_host_total_bytes"'

    for reply, cause in [
        (ask("sum("), "answered with an error: 1:5: parse error"),
        (ask("nothing_at_all"), "matched no series"),
        (ask("up", "query"), "ask /api/v1/query_range"),
    ]:
        result = replay(reply)
        assert result.returncode == 1 and cause in result.stderr.replace('invalid parameter "query": ', "")
