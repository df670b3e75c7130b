"""Models by tasks."""

from itertools import groupby

import numpy as np

from dynaeval.report.colours import GREY
from dynaeval.report.figures.canvas import Canvas, labels_of
from dynaeval.report.grid import Grid
from dynaeval.scoring.metrics import SHARE

HEIGHT, LETTER = 0.2, 0.068  # inches


def heat_map_figure(grid: Grid) -> Canvas:
    labels, notes = labels_of(grid)
    lines = [*labels.values(), *(f"baseline: {name}" for name in grid.baselines.index)]
    values = np.vstack([grid.cells["value"], grid.baselines])
    shares = values / [metric.high for metric in grid.metrics]
    about = f"Scores {grid.units}. Colour is the share of the best possible score; a blank has no score."
    canvas = Canvas(f"{grid.title}: models by task", [about, *notes])

    down, across = values.shape
    longest = max(len(heading.label) for heading in grid.headings)
    slanted = LETTER * longest * across > 9
    width = 0.36 if slanted else max(0.28, LETTER * longest, 3 / across)
    axes = canvas.panel(0, 0, width * across, HEIGHT * down)
    mesh = axes.pcolormesh(shares, cmap="viridis", vmin=0, vmax=1, edgecolors="white", lw=0.5)
    axes.set(xlim=(0, across), ylim=(down, 0))
    axes.set_axis_off()
    for (y, x), value in np.ndenumerate(values):
        if not np.isnan(value):
            text = str(round(100 * value)) if grid.metrics[x].scale == SHARE else f"{value:.1f}"
            colour = "black" if shares[y, x] > 0.5 else "white"
            axes.text(
                x + 0.5, y + 0.55, text, ha="center", va="center", size=6.5, color=colour, in_layout=False
            )
    for y, name in enumerate(lines):
        colour = "black" if y < len(labels) else GREY
        axes.text(-0.06 / width, y + 0.55, name, ha="right", va="center", color=colour)
    if len(grid.baselines):
        axes.axhline(len(labels), color="white", lw=3)

    for x, heading in enumerate(grid.headings):
        if slanted:
            axes.text(x + 0.4, -0.2, str(heading), rotation=40, rotation_mode="anchor", size=7)
        else:
            axes.text(x + 0.5, -0.25, heading.label, ha="center", size=7)
    for group, members in groupby(range(across), lambda x: grid.headings[x].group):
        if group and not slanted:
            places = list(members)
            first, last = places[0], places[-1]
            axes.plot([first + 0.1, last + 0.9], [-0.95] * 2, color=GREY, lw=0.6, clip_on=False)
            axes.text((first + last + 1) / 2, -1.2, group, ha="center", size=7)

    bar = canvas.panel(width * across + 0.12, 0, 0.09, min(HEIGHT * down, 1.6))
    canvas.figure.colorbar(mesh, bar, ticks=[0, 0.5, 1], format="{x:.0%}").ax.tick_params(labelsize=7)
    return canvas
