"""Draws docs/throughput.svg from the table of sizes in docs/benchmarks.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[1] / "docs"


def main() -> None:
    lines = (DOCS / "benchmarks.md").read_text().splitlines()
    first = next(i for i, line in enumerate(lines) if re.match(r"\| `job_\d", line))
    columns = [cell.strip() for cell in lines[first - 2].split("|")[2:-1]]
    rows = [line.split("|")[1:-1] for line in lines[first:] if re.match(r"\| `job_\d", line)]
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for index, column in enumerate(columns, start=1):
        cells = [(int(row[0].strip(" `job_")), row[index].split()) for row in rows]
        points = [(size, 3 * size / float(words[0].replace(",", "")) / 1e3) for size, words in cells if words]
        axes.loglog(*zip(*points, strict=True), marker="o", label=column)
    axes.set(xlabel="bytes in each of the job's three buffers", ylabel="GB/s")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(DOCS / "throughput.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
