"""The headline scores with their intervals: a panel for each, and a line for each model."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from dynaeval.report.colours import BLUE, FAINT, GREEN, GREY, ORANGE, PINK
from dynaeval.report.figures.canvas import Canvas, labels_of, wrapped
from dynaeval.report.grid import Grid

MOST_ACROSS, LINE, GAP = 4, 0.17, 0.45
BASELINE_STYLES = ((GREY, "-"), (ORANGE, "--"), (GREEN, ":"), (PINK, "-."))


def draw_panel(axes: Axes, grid: Grid, place: int) -> None:
    heading, metric, count = grid.headings[place], grid.metrics[place], len(grid.models)
    values, lows, highs = (
        metric.scale.factor * grid.cells[field, place] for field in ("value", "ci_low", "ci_high")
    )
    low, high = np.nanmin([0, *lows]), np.nanmax([metric.scale.factor * metric.high, *highs])
    axes.hlines(range(count), low, high, FAINT, lw=0.5)
    for (colour, style), value in zip(BASELINE_STYLES, grid.baselines[place], strict=False):
        if not np.isnan(value):
            axes.axvline(metric.scale.factor * value, color=colour, ls=style, lw=0.9)
    axes.hlines(range(count), lows, highs, BLUE, lw=1.3)
    axes.plot(values, range(count), "o", color=BLUE, ms=3.5, clip_on=False)
    for y, text in enumerate(grid.value_text()[place]):
        axes.text(1.03, y, text, transform=axes.get_yaxis_transform(), va="center", size=6.5, color=GREY)
    axes.set(xlim=(low, high), ylim=(count - 0.4, -0.6), yticks=[])
    axes.locator_params(axis="x", nbins=5)
    axes.set_title(wrapped(str(heading), 24), y=1, pad=4)
    axes.spines["left"].set_visible(False)


def scores_figure(grid: Grid) -> Canvas:
    labels, notes = labels_of(grid)
    legend = [
        Line2D([], [], color=colour, ls=style, lw=0.9, label=f"baseline: {name}")
        for (colour, style), name in zip(BASELINE_STYLES, grid.baselines.index, strict=False)
    ]
    about = f"Scores with 95% intervals, {grid.units}. A line with no dot: the model has no such score."
    canvas = Canvas(f"{grid.title}: headline scores", [about, *notes], legend)
    across = math.ceil(len(grid.headings) / math.ceil(len(grid.headings) / MOST_ACROSS))
    width, height = 1.3 if across > 2 else 2.1, LINE * (len(labels) + 0.2)
    for index in range(len(grid.headings)):
        line, place = divmod(index, across)
        axes = canvas.panel(place * (width + GAP), line * (height + 0.7), width, height)
        draw_panel(axes, grid, index)
        if not place:
            for y, label in enumerate(labels.values()):
                axes.text(-0.05, y, label, transform=axes.get_yaxis_transform(), ha="right", va="center")
    return canvas
