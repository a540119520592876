"""A strict reader of the Prometheus text format and OpenMetrics.

It raises ValueError, which wait_for() does not forgive, for invalid UTF-8, a malformed line or a repeated
series. So every scrape in every test checks those.
"""

import re

NAME = r"[a-zA-Z_][a-zA-Z0-9_]*"
LABEL = re.compile(rf'({NAME})="((?:[^"\\]|\\["\\n])*)"')
SAMPLE = re.compile(rf"(?P<name>{NAME})(?:\{{(?P<labels>(?:{LABEL.pattern},?)+)\}})? (?P<value>\S+)")
COMMENT = re.compile(rf"# (HELP|TYPE|UNIT) ({NAME}) (.+)")


def unescape(text):
    return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], text)


class Metrics:
    def __init__(self, body):
        self.comments = {"HELP": {}, "TYPE": {}, "UNIT": {}}
        self.samples = {}
        text = body.decode()
        if not text.endswith("\n"):
            raise ValueError("the last line is not terminated")
        for line in text.removesuffix("# EOF\n").split("\n")[:-1]:
            self._read_line(line)

    def _read_line(self, line):
        if match := COMMENT.fullmatch(line):
            table, key, value = self.comments[match[1]], match[2], match[3]
        elif match := SAMPLE.fullmatch(line):
            labels = frozenset((name, unescape(text)) for name, text in LABEL.findall(match["labels"] or ""))
            table, key, value = self.samples.setdefault(match["name"], {}), labels, float(match["value"])
        else:
            raise ValueError(f"malformed line {line!r}")
        if key in table:
            raise ValueError(f"repeated line {line!r}")
        table[key] = value

    @property
    def names(self):
        return set(self.samples)

    def series(self, name, **labels):
        """The (labels, value) of each series of `name` that has at least these labels."""
        wanted = {(label, str(text)) for label, text in labels.items()}
        return [(dict(key), value) for key, value in self.samples.get(name, {}).items() if wanted <= key]

    def value(self, name, **labels):
        """The value of the one series that matches, or None if none does."""
        found = self.series(name, **labels)
        if len(found) > 1:
            raise ValueError(f"{len(found)} series of {name} match {labels}")
        return found[0][1] if found else None

    def by(self, label, name):
        """The values of `name`, keyed by one label."""
        return {labels[label]: value for labels, value in self.series(name)}
