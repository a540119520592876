"""Results, their targets, and the Markdown table that shows them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Result:
    """A figure of memmond's, the figure that it is held against, and the bound on their ratio."""

    measure: str
    processes: int
    unit: str
    ours: float
    reference: float
    target: float
    more_is_better: bool = False

    @property
    def ratio(self) -> float:
        return self.ours / self.reference

    @property
    def met(self) -> bool:
        return self.ratio >= self.target if self.more_is_better else self.ratio <= self.target


def format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def format_ratio(ratio: float) -> str:
    return f"1/{format_number(1 / ratio)}" if 0 < ratio < 0.1 else format_number(ratio)


def format_row(result: Result) -> list[str]:
    return [
        result.measure,
        f"{result.processes:,}",
        f"{format_number(result.ours)} {result.unit}",
        f"{format_number(result.reference)} {result.unit}",
        format_ratio(result.ratio),
        f"{'>=' if result.more_is_better else '<='} {format_ratio(result.target)}",
        "met" if result.met else "MISSED",
    ]


def markdown_table(head: list[str], body: list[list[str]]) -> str:
    rows = [head, *body]
    widths = [max(len(cell) for cell in column) for column in zip(*rows)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in rows)


def format_table(results: list[Result]) -> str:
    head = ["Measure", "Processes", "memmond", "Reference", "Ratio", "Target", "Verdict"]
    return markdown_table(head, [format_row(result) for result in results])


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    system = os.uname()
    return f"{os.cpu_count()} cores of {model[1] if model else system.machine}, Linux {system.release}"
