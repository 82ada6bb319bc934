"""Figures as Markdown tables."""

from collections.abc import Iterable, Mapping, Sequence


def print_table(headings: Sequence[str], rows: Mapping[str, Iterable[float]]) -> None:
    """The first heading stands over the rows' labels."""
    lines = [headings, ["---" for _ in headings]]
    lines += [[label, *(f"{value:.3f}" for value in values)] for label, values in rows.items()]
    for cells in lines:
        print("|", " | ".join(cells), "|")
    print()
