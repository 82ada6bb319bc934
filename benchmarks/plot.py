"""Draws quality on the short queries against the time that it takes to get there."""

import json
from argparse import ArgumentParser
from pathlib import Path
from statistics import fmean

import matplotlib.pyplot as plt


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds search/")
    parser.add_argument("times", type=Path, help="what benchmarks.timing printed")
    parser.add_argument("keyword", type=float, help="NDCG@10 without vectors")
    parser.add_argument("hybrid", type=float, help="NDCG@10 with them")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    times = json.loads(arguments.times.read_bytes())
    names = [item["name"] for item in json.loads((arguments.data / "search/repos.json").read_bytes())]
    published = json.loads((arguments.data / "search/published.json").read_bytes())["semble"]
    points = {
        "mc, first answer": (times["mc first"], arguments.keyword),
        "mc, all vectors": (times["mc all vectors"], arguments.hybrid),
        "semble (quality as published)": (times["semble first"], fmean(published[name] for name in names)),
    }
    figure, axes = plt.subplots(figsize=(6.4, 3.4), layout="constrained")
    axes.plot(*zip(*list(points.values())[:2], strict=True), color="C0", linestyle=":")
    for label, point in points.items():
        axes.plot(*point, "o", color="C0" if label.startswith("mc") else "C1")
        axes.annotate(label, point, xytext=(0, 8), textcoords="offset points", ha="center")
    axes.set(
        xscale="log", xlabel="Seconds from an unindexed src/Illuminate", ylabel="NDCG@10, 24 repositories"
    )
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.margins(0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(arguments.output, dpi=110, metadata={"Software": None})


if __name__ == "__main__":
    main()
