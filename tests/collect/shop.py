"""A made-up machine's SHDR, and a look at what the collector made of it."""

import csv
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from threading import Event

from toolwear_ml.collect.collector import collect

MIDNIGHT = datetime(2026, 12, 30, tzinfo=UTC)
ITEMS = {"signals": ["Sload", "Xload"], "tool": "tool", "execution": "execution"}


def stamp(second):
    return (MIDNIGHT + timedelta(seconds=second)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def line(second, **values):
    return "|".join([stamp(second), *(f"{name}|{value}" for name, value in values.items())])


def ready(second=0, **values):
    return [line(second, **{"execution": "READY", "tool": 0, "Sload": 0, "Xload": 0} | values)]


def cut(start, seconds, tool=7, then="READY", **values):
    """Its spindle load is the second at which it was sent."""
    lines = [line(start, execution="ACTIVE", tool=tool, **values)]
    lines += [line(second, Sload=second, Xload=second % 3) for second in range(start, start + seconds)]
    return lines + ([line(start + seconds, execution=then)] if then else [])


def between(lines, start, stop):
    return [each for each in lines if stamp(start) <= each[:24] < stamp(stop)]


class Collector:
    def __init__(self, root, out=None):
        root.mkdir(exist_ok=True)
        self.settings, self.log, self.out = root / "collect.toml", root / "machine.shdr", out or root / "shop"

    def set(self, source, **settings):
        keys = {"source": str(source)} | ITEMS | settings
        lines = [f"{key} = {json.dumps(value)}" for key, value in keys.items() if value is not None]
        self.settings.write_text("\n".join(["[machines.M1]", *lines]))
        return self

    def once(self):
        return collect(self.settings, self.out, once=True)["M1"]

    def convert(self, lines, **settings):
        self.log.write_text("\n".join(lines) + "\n")
        self.set(self.log.name, **settings).once()
        return self.loads()

    @contextmanager
    def running(self):
        with ThreadPoolExecutor(1) as threads:
            run = threads.submit(collect, self.settings, self.out, stop := Event())
            try:
                yield
            finally:
                stop.set()
                run.result()

    def files(self):
        return {f"{path.parent.name}/{path.name}": path.read_text() for path in sorted(self.out.glob("M1/*/[!.]*"))}

    def loads(self):
        """Each cut's first signal by its tool and first second. A missing sample is None, and so is a blank cut."""
        cuts = {}
        for name, text in self.files().items():
            tool, file = name.split("/")
            second = (datetime.fromisoformat(file.removesuffix(".csv")) - MIDNIGHT).total_seconds()
            values = [None if row[1] == "nan" else float(row[1]) for row in csv.reader(text.splitlines()[1:])]
            cuts[tool, second] = values if set(values) != {None} else None
        return cuts

    def rows(self, name):
        path = self.out / name
        return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []

    def gaps(self):
        return [(row["from"], row["to"], row["cause"]) for row in self.rows("gaps.csv") if not row["blank_cut"]]

    def changes(self):
        return [tuple(row.values()) for row in self.rows("changes.csv")]
