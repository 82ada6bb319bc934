"""Plots NDCG@10 on the short queries against indexing time. Needs matplotlib."""

import json
from argparse import ArgumentParser
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import matplotlib.pyplot as plt


class Point(NamedTuple):
    label: str
    seconds: float
    ndcg: float


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds search/")
    parser.add_argument("times", type=Path, help="what benchmarks.speed.peers printed")
    parser.add_argument("keyword", type=float, help="NDCG@10 without vectors")
    parser.add_argument("hybrid", type=float, help="NDCG@10 with them")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    times = json.loads(arguments.times.read_bytes())
    names = [item["name"] for item in json.loads((arguments.data / "search/repos.json").read_bytes())]
    published = json.loads((arguments.data / "search/published.json").read_bytes())["semble"]
    semble_ndcg = fmean(published[name] for name in names)
    ours = [
        Point("mc, first answer", times["mc first"], arguments.keyword),
        Point("mc, all vectors", times["mc all vectors"], arguments.hybrid),
    ]
    theirs = [Point("semble (quality as published)", times["semble first"], semble_ndcg)]
    _draw([ours, theirs], arguments.output)


def _draw(systems: list[list[Point]], output: Path) -> None:
    figure, axes = plt.subplots(figsize=(6.4, 3.4), layout="constrained")
    for points in systems:
        axes.plot([point.seconds for point in points], [point.ndcg for point in points], "o:")
        for label, seconds, ndcg in points:
            axes.annotate(label, (seconds, ndcg), xytext=(0, 8), textcoords="offset points", ha="center")
    axes.set(
        xscale="log", xlabel="Seconds from an unindexed src/Illuminate", ylabel="NDCG@10, 24 repositories"
    )
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.margins(0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(output, dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    main()
