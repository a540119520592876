"""Runs memmon, and reads what it prints."""

import csv
import io
import re
from xml.etree import ElementTree

from . import MEMMON
from .daemon import run

SVG = "{http://www.w3.org/2000/svg}"


def at(daemon):
    return {"MEMMON_RUNTIME_DIR": daemon.runtime_dir}


def memmon(daemon, *arguments, **variables):
    return run(MEMMON, *map(str, arguments), env=at(daemon) | variables)


def output(daemon, *arguments, **variables):
    result = memmon(daemon, *arguments, **variables)
    assert (result.returncode, result.stderr) == (0, ""), result.stderr
    return result.stdout


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def table_cells(text):
    return [re.split(r"  +", line.strip()) for line in text.splitlines()]


def folded(daemon, *arguments):
    lines = output(daemon, "heap", "--output=folded", *arguments).splitlines()
    weights = {path: int(weight) for path, weight in (line.rsplit(" ", 1) for line in lines)}
    assert len(weights) == len(lines)
    return weights


def boxes_in(svg):
    """The x, y and width of each box, by its tooltip."""
    return {title.text: [float(rectangle.get(key)) for key in ("x", "y", "width")]
            for title, rectangle, *_ in ElementTree.fromstring(svg).iterfind(f"{SVG}g/{SVG}g")}
