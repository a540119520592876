"""Score `memmon replay` on series with known truth, beside the rules that people write in PromQL.

Prints the mean over the seeds, and exits with 1 if that misses a target.

false      share of healthy 72 h series with any alert; late: the same after the first 24 h
r50, r75   share of leaks with an alert when 50% or 75% of the time from onset to the limit has passed
error      median relative error of the time to the limit at the 50% point (no answer counts as wrong)
ceiling    pinball loss (0.99) of the 1 h ceiling, as a ratio to that of "24 h maximum x 1.15"
"""

import argparse
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial

import numpy as np

import memory_series
from memory_series import DAY, HOUR, Floats, Series
from promql_rules import RULES, Verdicts, padded_maximum, trailing_max

Figures = dict[str, float]
Table = dict[str, Figures]  # by method

ORDINARY = "all ordinary families"
# The forecast's constants were chosen on seeds 1 to 3.
SEEDS = [101, 102, 103, 104, 105]
AT_MOST = {(ORDINARY, "false"): 0.03, (ORDINARY, "late"): 0.01, (ORDINARY, "error"): 0.07,
           (ORDINARY, "ceiling"): 0.55}
AT_LEAST = {(ORDINARY, "r50"): 0.93, (ORDINARY, "r75"): 0.94, ("leak_fast", "r75"): 0.80,
            ("leak_after_release", "r75"): 0.80, ("leak_exp", "r50"): 0.70}


def replay(memmon: str, series: Series) -> tuple[Verdicts, Floats]:
    """memmon's verdicts and ceiling."""
    rows = map("%d,%d\n".__mod__, zip(series.seconds.tolist(), series.consumption.tolist()))
    command = [memmon, "replay", "--limit", f"{series.limit:.0f}", "--horizon", "1h", "--output", "csv", "-"]
    output = subprocess.check_output(command, input="seconds,bytes\n" + "".join(rows), text=True)
    header, *lines = output.splitlines()
    if len(lines) != len(series.seconds):
        raise ValueError(f"{series.name}: {len(series.seconds)} rows went in and {len(lines)} came out")
    names, cells = header.split(","), ",".join(lines).split(",")

    def column(name: str) -> list[str]:
        return cells[names.index(name)::len(names)]

    def numbers(name: str, absent: float) -> Floats:
        return np.array([float(cell) if cell else absent for cell in column(name)])

    verdicts = Verdicts(np.array(column("alert")) != "none", numbers("time_to_limit_seconds", np.inf))
    return verdicts, numbers("ceiling_bytes", 0)


def ceiling_loss(series: Series, ceiling: Floats) -> float:
    ahead = series.samples_in(HOUR)
    moments = np.arange(ahead, len(ceiling) - ahead, max(1, ahead // 4))
    if not len(moments):
        return 0
    outcome = trailing_max(series.consumption, ahead)[moments + ahead]
    excess = ceiling[moments] - outcome
    return float(np.where(excess < 0, -0.99 * excess, 0.01 * excess).mean() / outcome.mean())


def judge(series: Series, verdicts: Verdicts) -> Figures:
    alert, seconds = verdicts.alert, series.seconds
    if series.onset is None:
        return {"false": float(alert.any()), "late": float(alert[seconds > DAY].any())}
    half, most = np.searchsorted(seconds, series.onset + np.array([0.5, 0.75]) * (seconds[-1] - series.onset))
    error = abs(verdicts.time_to_limit[half] / max(seconds[-1] - seconds[half], 1) - 1)
    return {"r50": float(alert[half]), "r75": float(alert[most]), "error": error}


def judge_series(memmon: str, seed: int, member: tuple[str, int]) -> tuple[Table, float, float]:
    """Each method's figures, then the losses of the ceiling and of its peer."""
    family, index = member
    series = memory_series.make(family, seed, index)
    verdicts, ceiling = replay(memmon, series)
    table = {"memmon": judge(series, verdicts)}
    table |= {name: judge(series, rule(series)) for name, rule in RULES.items()}
    return table, ceiling_loss(series, ceiling), ceiling_loss(series, padded_maximum(series))


def combine(tables: list[Table], median_of: str = "") -> Table:
    """The mean of each figure, but for one that takes the median."""
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for table in tables:
        for method, figures in table.items():
            for key, value in figures.items():
                values[method][key].append(value)
    return {method: {key: float(np.median(row) if key == median_of else np.mean(row))
                     for key, row in rows.items()} for method, rows in values.items()}


def score(pool: Executor, memmon: str, seed: int, families: list[str], count: int) -> Table:
    members = [(family, index) for family in families for index in range(count)]
    tables, losses, peer_losses = zip(*pool.map(partial(judge_series, memmon, seed), members))
    table = combine(list(tables), median_of="error")
    table["memmon"]["ceiling"] = sum(losses) / sum(peer_losses) if sum(peer_losses) else np.nan
    return table


def missed_targets(results: dict[str, Figures]) -> list[str]:
    missed = [f"{title}: {key} {results[title][key]:.3f} > {most}"
              for (title, key), most in AT_MOST.items() if not results[title][key] <= most]
    return missed + [f"{title}: {key} {results[title][key]:.3f} < {least}"
                     for (title, key), least in AT_LEAST.items() if not results[title][key] >= least]


def whole_number(least: int, most: int, text: str) -> int:
    if not text.isdecimal() or not least <= int(text) <= most:
        raise argparse.ArgumentTypeError(f'"{text}" is not a number from {least} to {most}')
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench-forecast", description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--memmon", required=True, help="the program to score; ./dev passes its own build")
    parser.add_argument("--per-family", type=partial(whole_number, 2, 10000), default=40, metavar="N",
                        help="series in each ordinary family, and twice those in a harder one (default: 40)")
    parser.add_argument("seeds", type=partial(whole_number, 0, 2**32 - 1), nargs="*", default=SEEDS,
                        metavar="SEED", help=f"default: {SEEDS[0]} to {SEEDS[-1]}")
    options = parser.parse_args()

    sections = {ORDINARY: (memory_series.HEALTHY + memory_series.LEAKS, options.per_family)}
    sections |= {family: ([family], options.per_family // 2) for family in memory_series.STRESS}
    results = {}
    with ProcessPoolExecutor() as pool:
        for title, (families, count) in sections.items():
            print(title, flush=True)
            table = combine([score(pool, options.memmon, seed, families, count) for seed in options.seeds])
            for method, figures in table.items():
                print(f"  {method:18}" + "".join(f"  {key} {value:.3f}" for key, value in figures.items()))
            results[title] = table["memmon"]

    missed = missed_targets(results)
    print("missed: " + "; ".join(missed) if missed else "every target is met")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
