"""The reports' plots, which alone need Matplotlib."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator


def plot(lines: Mapping[str, tuple[Any, Any]], xlabel: str, ylabel: str, **axis: Any) -> Figure:
    """Lines of (x values, y values), by label. `axis` are Matplotlib's axis properties."""
    figure = Figure((4.7, 3.3), layout="constrained")
    axes = figure.subplots()
    for label, (x, y) in lines.items():
        axes.plot(x, y, label=label, marker="o" if len(x) <= 40 else "", markersize=3)
    axes.set(xlabel=xlabel, ylabel=ylabel, **axis)
    for i, own in enumerate((axes.xaxis, axes.yaxis)):
        if all(isinstance(value, int) for line in lines.values() for value in line[i]):
            own.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    axes.grid(alpha=0.3)
    if len(lines) > 1:
        axes.legend(fontsize="small")
    return figure
