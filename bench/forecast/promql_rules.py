"""The rules that people write in PromQL, as peers for the forecast."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory_series import DAY, HOUR, Floats, Series

Flags = NDArray[np.bool_]


class Verdicts(NamedTuple):
    """One of each per sample. The time is infinite where there is no answer."""

    alert: Flags
    time_to_limit: Floats


def held(condition: Flags, samples: float) -> Flags:
    """An alerting rule's `for:`."""
    index = np.arange(len(condition))
    result: Flags = index - np.maximum.accumulate(np.where(condition, -1, index)) > samples
    return result


def trailing_max(values: Floats, samples: int) -> Floats:
    result, covered = values.copy(), 1
    while covered < min(samples, len(values)):
        step = min(covered, samples - covered)
        result[step:] = np.maximum(result[step:], result[:-step])
        covered += step
    return result


def predict_linear(series: Series, window: float, ahead: float, wait: float) -> Verdicts:
    index, rise = np.arange(len(series.seconds)), series.consumption - series.consumption[0]
    first = np.maximum(index + 1 - max(2, series.samples_in(window)), 0)
    count = index + 1.0 - first

    def window_sum(values: Floats) -> Floats:
        total: Floats = np.insert(np.cumsum(values), 0, 0)
        sums: Floats = total[1:] - total[first]
        return sums

    total, squares = window_sum(rise), np.maximum(count * (count * count - 1) / 12, 1e-9)
    slope = (window_sum(rise * index) - total * (first + index) / 2) / squares * (count > 1)
    room = np.maximum(series.limit - (series.consumption[0] + total / count + slope * (count - 1) / 2), 0)
    time_to_limit = np.where(slope > 0, room * series.period / np.maximum(slope, 1e-30), np.inf)
    return Verdicts(held(time_to_limit < ahead, wait / series.period), time_to_limit)


def one_window(series: Series) -> Verdicts:
    return predict_linear(series, HOUR, 4 * HOUR, 300)


def three_windows(series: Series) -> Verdicts:
    """The best of 131 predict_linear and Mann-Kendall settings tried on seed 1."""
    alert, time_to_limit = np.zeros(len(series.seconds), np.bool_), np.full(len(series.seconds), np.inf)
    for window in (HOUR / 2, 2 * HOUR, 8 * HOUR):
        fired, estimate = predict_linear(series, window, 3 * window, window / 2)
        time_to_limit = np.where(fired | ~alert, estimate, time_to_limit)
        alert |= fired
    return Verdicts(alert, time_to_limit)


def threshold(series: Series) -> Verdicts:
    alert = held(series.consumption > 0.8 * series.limit, 300 / series.period)
    return Verdicts(alert, np.full(len(alert), np.inf))


def padded_maximum(series: Series) -> Floats:
    """The peer of the ceiling."""
    return 1.15 * trailing_max(series.consumption, series.samples_in(DAY))


RULES: dict[str, Callable[[Series], Verdicts]] = {
    "predict_linear 1h": one_window,
    "predict_linear x3": three_windows,
    "over 80% of limit": threshold,
}
