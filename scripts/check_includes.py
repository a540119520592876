"""Check that includes between the folders of src/ follow the table in the architecture page,
and that no modules include each other in a circle. x.c and x.h are one module."""

import argparse
import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# | `model` | subjects, history | base, stats, fields |
ROW = re.compile(r"^\| *`([a-z]+)/?` *\|.*\|([^|]*)\| *$", re.MULTILINE)
INCLUDE = re.compile(r'\s*#\s*include\s*"([^"/]+)/')
HEADER = re.compile(r'^\s*#\s*include\s*"([^"]+)\.h"', re.MULTILINE)


def read_table(page: Path) -> dict[str, set[str]]:
    """Return, for each folder, the folders that it may include."""
    return {folder: set(re.findall(r"[a-z]+", cell)) for folder, cell in ROW.findall(page.read_text())}


def find_violations(page: Path, sources: Path) -> Iterator[str]:
    table = read_table(page)
    for folder in sorted(path for path in sources.iterdir() if path.is_dir()):
        files = sorted(folder.rglob("*.[ch]"))
        if files and folder.name not in table:
            yield f"{page}: the table has no row for {folder}"
        elif files and "any" not in table[folder.name]:
            for file in files:
                yield from find_forbidden_includes(file, table[folder.name] | {folder.name})


def find_forbidden_includes(file: Path, allowed: set[str]) -> Iterator[str]:
    for number, line in enumerate(file.read_text().splitlines(), start=1):
        match = INCLUDE.match(line)
        if match and match[1] not in allowed:
            yield f"{file}:{number}: includes {match[1]}/, but may include only {', '.join(sorted(allowed))}"


def find_circle(sources: Path) -> Iterator[str]:
    included: dict[str, set[str]] = {}
    for file in sorted(sources.rglob("*.[ch]")):
        module = str(file.relative_to(sources).with_suffix(""))
        included.setdefault(module, set()).update(set(HEADER.findall(file.read_text())) - {module})
    try:
        graphlib.TopologicalSorter({module: sorted(others) for module, others in included.items()}).prepare()
    except graphlib.CycleError as error:
        yield f"{sources}: these include each other in a circle: {' -> '.join(reversed(error.args[1]))}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path, help="the Markdown page that holds the table")
    parser.add_argument("sources", type=Path, help="the src folder")
    arguments = parser.parse_args()

    try:
        violations = [*find_violations(arguments.page, arguments.sources), *find_circle(arguments.sources)]
    except OSError as error:
        violations = [str(error)]
    for violation in violations:
        print(violation, file=sys.stderr)
    return 1 if violations else 0


if __name__ == "__main__":
    sys.exit(main())
