"""Seeded synthetic memory series with known truth, sampled every 10 s in whole pages.

Healthy series last 72 h under a limit of 1.1 to 3 times their peak. Leaks end when they reach the limit.
The order of the random draws defines the series, so changing it changes every published figure.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

Floats = NDArray[np.float64]

PERIOD, HOUR, DAY = 10, 3600, 86400
PAGE = 4096
TIMES: Floats = np.arange(0, 3 * DAY, PERIOD, dtype=np.float64)

HEALTHY = ["flat", "saw", "warmup", "steps", "daily", "bursts", "wander", "mixed"]
LEAKS = ["leak", "leak_saw", "leak_stairs", "leak_bursts", "leak_warmup", "leak_daily", "leak_restarts"]
# Harder shapes, which are scored family by family.
STRESS = ["slow_warmup", "long_saw", "leak_fast", "leak_exp", "leak_sqrt", "leak_fixed_top",
          "leak_after_release", "leak_weeks_daily"]


@dataclass(frozen=True)
class Series:
    name: str
    seconds: Floats
    consumption: Floats
    limit: float
    onset: float | None = None  # when the leak starts; None if there is none

    @property
    def period(self) -> float:
        return float(self.seconds[1] - self.seconds[0])

    def samples_in(self, seconds: float) -> int:
        return int(seconds / self.period)


def log_uniform(random: Generator, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


# Shapes, in units of the base level.

def flat(random: Generator) -> Floats:
    return np.zeros(len(TIMES))


def saw(random: Generator, longest: float = 2 * HOUR) -> Floats:
    period, height = log_uniform(random, 30, longest), random.uniform(0.2, 1)
    lengths = period * random.uniform(0.7, 1.3, int(TIMES[-1] / period * 1.5) + 4)
    ends = np.cumsum(lengths) - period * random.uniform(0.7, 1.3) - period
    tooth = np.searchsorted(ends, TIMES, "right") - 1
    low = random.uniform(0, 0.1, len(ends))[tooth]  # a collection never frees the same amount twice
    shape: Floats = height * (low + (1 - low) * (TIMES - ends[tooth]) / (ends[tooth + 1] - ends[tooth]))
    return shape


def warmup(random: Generator) -> Floats:
    """An exponential approach, or a cache that fills to its cap."""
    scale, height = log_uniform(random, 120, 2 * HOUR), random.uniform(0.3, 2)
    shape: Floats = 1 - np.exp(-TIMES / scale) if random.random() < 0.7 else np.minimum(TIMES / scale, 1)
    return height * shape


def steps(random: Generator) -> Floats:
    shape = flat(random)
    for _ in range(random.integers(1, 5)):
        height = random.uniform(0.1, 0.5) * random.choice([1, 1, 1, -0.4])
        shape += height * (TIMES > random.uniform(0, TIMES[-1]))
    return shape


def daily(random: Generator, times: Floats = TIMES) -> Floats:
    height = random.uniform(0.1, 0.6)
    shape: Floats = height * (0.5 + 0.5 * np.sin(2 * np.pi * (times / DAY + random.random())))
    return shape


def bursts(random: Generator) -> Floats:
    shape = flat(random)
    for start in random.uniform(0, TIMES[-1], int(TIMES[-1] / log_uniform(random, 900, 6 * HOUR))):
        first = int(start / PERIOD)
        burst = slice(first, first + 1 + int(log_uniform(random, 20, 1200) / PERIOD))
        shape[burst] = np.maximum(shape[burst], random.lognormal(-1.2, 0.5))
    return shape


def wander(random: Generator) -> Floats:
    """A random walk that reverts to its mean, with a step each minute."""
    scale, deviation = log_uniform(random, 600, 6 * HOUR), random.uniform(0.02, 0.1)
    kept, level, levels = np.exp(-60 / scale), 0.0, []
    for step in random.normal(0, deviation * np.sqrt(1 - kept * kept), len(TIMES) * PERIOD // 60 + 1):
        level = kept * level + step
        levels.append(level)
    return np.interp(TIMES, 60.0 * np.arange(len(levels)), levels)


def mixed(random: Generator) -> Floats:
    return warmup(random) + 0.5 * saw(random) + daily(random) + bursts(random)


SHAPES: dict[str, Callable[[Generator], Floats]] = {
    "flat": flat, "saw": saw, "warmup": warmup, "steps": steps, "daily": daily, "bursts": bursts,
    "wander": wander, "mixed": mixed,
}


def in_pages(level: Floats, base: float) -> Floats:
    pages: Floats = np.round(np.maximum(level, 0.05) * base / PAGE)
    return pages * PAGE


def healthy(random: Generator, name: str, consumption: Floats) -> Series:
    return Series(name, TIMES, consumption, consumption.max() * log_uniform(random, 1.1, 3))


def until_limit(name: str, times: Floats, consumption: Floats, limit: float, onset: float) -> Series | None:
    over = np.flatnonzero((consumption >= limit) & (times > onset))
    return Series(name, times[:over[0] + 1], consumption[:over[0] + 1], limit, onset) if len(over) else None


def ordinary(family: str, seed: int, index: int) -> Series:
    random = np.random.default_rng([seed, (HEALTHY + LEAKS).index(family), index])
    name, base = f"{family}-{index}", log_uniform(random, 2**26, 2**33)
    noise = random.normal(0, log_uniform(random, 0.0005, 0.01), len(TIMES))
    if family in HEALTHY:
        return healthy(random, name, in_pages(1 + SHAPES[family](random) + noise, base))

    kind, life = family.removeprefix("leak_"), log_uniform(random, HOUR, 48 * HOUR)
    onset = 0 if kind == "warmup" or random.random() < 0.5 else round(random.uniform(HOUR, 20 * HOUR), -1)
    age = np.maximum(TIMES - onset, 0)
    shape = saw(random, min(2 * HOUR, life / 10)) if kind == "saw" else SHAPES.get(kind, flat)(random)
    limit = (1 + shape.max()) * log_uniform(random, 1.3, 3)
    progress = age / life
    if kind == "stairs":  # 20 to 200 equal chunks at random times
        chunks = log_uniform(random, 20, 200)
        progress = np.cumsum(random.poisson(chunks * PERIOD / life, len(TIMES)) * (age > 0)) / chunks
    if kind == "restarts":  # killed twice, unannounced, as a cgroup would show it; the third life is scored
        life = min(life, 20 * HOUR)
        progress = np.where(TIMES < 2 * life, TIMES % life / life * 0.999, TIMES / life - 2)
        onset = round(2 * life + PERIOD, -1)
    consumption = in_pages(1 + shape + (limit - 1 - shape.max()) * progress + noise, base)
    series = until_limit(name, TIMES, consumption, limit * base, onset)
    return series or ordinary(family, seed, index + 100003)


def stress_level(family: str, random: Generator, onset: float) -> tuple[Floats, Floats]:
    """Times, and levels that start at 1 and, for a leak, reach 3."""
    life = log_uniform(random, 2 * HOUR, 48 * HOUR)
    times, progress = TIMES, np.maximum(TIMES - onset, 0) / life
    match family:
        case "slow_warmup":
            level = 2 - np.exp(-times / log_uniform(random, 3 * HOUR, 12 * HOUR))
        case "long_saw":
            level = 1 + times / log_uniform(random, 3 * HOUR, 12 * HOUR) % 1
        case "leak_fast":
            level = 1 + 2 * progress * life / log_uniform(random, 300, 1800)
        case "leak_exp":
            level = 1 + 2 * np.expm1(3 * np.minimum(progress, 2)) / np.expm1(3)
        case "leak_sqrt":
            level = 1 + 2 * np.sqrt(progress)
        case "leak_fixed_top":  # collections start at a fixed heap size, so only the troughs rise
            low = 1 + 2 * progress
            level = low + np.maximum(2.8 - low, 0) * (times / log_uniform(random, 60, 600) % 1)
        case "leak_after_release":
            level = 1 + 1.5 * ((times > HOUR) & (times < 5 * HOUR)) + 2 * progress
        case "leak_weeks_daily":
            times, life = np.arange(0, 24 * DAY, 60, dtype=np.float64), random.uniform(7, 21) * DAY
            level = 1 + daily(random, times) + 2 * np.maximum(times - onset, 0) / life
    return times, level


def stress(family: str, seed: int, index: int) -> Series:
    random = np.random.default_rng([seed, 100 + STRESS.index(family), index])
    name, base, onset = f"{family}-{index}", 2**30, 10 * HOUR
    times, level = stress_level(family, random, onset)
    consumption = in_pages(level + random.normal(0, 0.003, len(times)), base)
    if not family.startswith("leak"):
        return healthy(random, name, consumption)
    series = until_limit(name, times, consumption, 3 * base, onset)
    assert series, "every one of these leaks is shorter than its series"
    return series


def make(family: str, seed: int, index: int) -> Series:
    return (stress if family in STRESS else ordinary)(family, seed, index)
