"""The figures of apps.py, as tables in Markdown."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from itertools import zip_longest


@dataclass
class Result:
    device: str
    cold_seconds: float
    warm_seconds: float
    cold_bytes: float
    warm_bytes: float
    rate: float
    step_bytes: float

    def __str__(self) -> str:
        return (
            f"{rate_text(self.rate)} steps/s, first result {self.cold_seconds:.2f} s cold and "
            f"{self.warm_seconds:.2f} s warm, on {self.device}"
        )


Results = dict[str, dict[str, Result]]
"""By way and workload. Failures are left out."""
Column = tuple[str, list[str]]


def rate_text(rate: float) -> str:
    return f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"


def bytes_text(count: float) -> str:
    return f"{rate_text(count / 1e6)} MB" if count >= 1e6 else f"{rate_text(count / 1e3)} kB"


class Tables:
    def __init__(self, results: Results, workloads: list[str]) -> None:
        self.results = results
        self.workloads = workloads

    def figures(self, way: str, text: Callable[[Result], str]) -> Column:
        done = self.results[way]
        return way, [text(done[name]) if name in done else "fails" for name in self.workloads]

    def ratios(self, way: str, baseline: str, figure: str, form: str, title: str = "") -> list[Column]:
        """Empty unless both ways have run. Its last cell is the geometric mean of the workloads that both can run."""
        ours, theirs = self.results.get(way, {}), self.results.get(baseline, {})
        ratios = {name: getattr(ours[name], figure) / getattr(theirs[name], figure) for name in ours if name in theirs}
        if not ratios:
            return []
        cells = [form.format(ratios[name]) if name in ratios else "" for name in self.workloads]
        mean = form.format(statistics.geometric_mean(ratios.values()))
        return [(f"{way} / {baseline}{title}", [*cells, mean if all(cells) else f"{mean}, of {len(ratios)}"])]

    def print(self, title: str, columns: list[Column]) -> None:
        if not columns:
            return
        print(f"\n| {' | '.join([title, *(heading for heading, _ in columns)])} |\n|---{'|---' * len(columns)}|")
        names = [*(f"`{name}`" for name in self.workloads), "Geometric mean"]
        for row in zip_longest(*(cells for _, cells in columns), fillvalue=""):
            print(f"| {' | '.join([names.pop(0), *row])} |")


def print_tables(results: Results, workloads: list[str]) -> None:
    tables = Tables(results, workloads)
    ours = [way for way in results if way.startswith("clpool")]
    rates = [tables.figures(way, lambda result: rate_text(result.rate)) for way in results]
    for way in ours:
        rates += tables.ratios(way, "local", "rate", "{:.0%}")
        rates += tables.ratios(way, way.replace("clpool", "peer"), "rate", "{:.2f}x")
    tables.print("Steps a second", rates)

    def first_result(result: Result) -> str:
        return f"{result.cold_seconds:.2f} s, {result.warm_seconds:.2f} s"

    firsts = [tables.figures(way, first_result) for way in results]
    for way in ours:
        for caches in ("cold", "warm"):
            firsts += tables.ratios(way, "local", f"{caches}_seconds", "{:.2f}x", f", {caches}")
    tables.print("First result: cold, warm", firsts)

    def traffic(result: Result) -> str:
        return ", ".join(map(bytes_text, [result.cold_bytes, result.warm_bytes, result.step_bytes]))

    remote = [tables.figures(way, traffic) for way in results if way != "local"]
    tables.print("Bytes on the wire: to the first result cold, warm, and for a step", remote)
    devices = sorted({result.device for done in results.values() for result in done.values()})
    print(f"\nDevice: {'; '.join(devices)}")
