"""Question accuracy against J&F, for the models that have both."""

from dataclasses import replace

from dynaeval.report.colours import BLUE, FAINT
from dynaeval.report.figures.canvas import Canvas, labels_of
from dynaeval.report.grid import Grid
from dynaeval.report.shapes import under

BOTH = under("Overall", "accuracy", "jf")
SIDE = 3.8


def with_both(grid: Grid) -> Grid:
    models = {model: rows for model, rows in grid.models.items() if len(rows) == len(BOTH) and all(rows)}
    return replace(grid, models=models)


def accuracy_masks_figure(grid: Grid) -> Canvas:
    """Points carry numbers and a key gives the names, since thirty names would cover each other."""
    grid = grid.ranked()
    labels, notes = labels_of(grid)
    about = "Models that both answer questions and draw masks, with 95% intervals."
    canvas = Canvas(f"{grid.title}: questions against masks", [about, *notes])
    axes = canvas.panel(0, 0, SIDE, SIDE)
    for number, (model, rows) in enumerate(grid.models.items(), 1):
        (x, *across), (y, *up) = (
            [100 * (one or 0) for one in (row.value, row.ci_low, row.ci_high)] for row in rows if row
        )
        axes.plot(across, [y, y], [x, x], up, color=BLUE, alpha=0.35, lw=0.8)
        axes.plot(x, y, "o", color=BLUE, ms=10, mec="white", mew=0.5, zorder=2 + number, clip_on=False)
        axes.text(
            x, y, str(number), color="white", size=6, zorder=2.5 + number, ha="center", va="center_baseline"
        )
        line = 1 - 0.125 * (number - 0.5) / SIDE
        axes.text(
            1.1, line, str(number), transform=axes.transAxes, ha="right", va="center", size=7, color=BLUE
        )
        axes.text(1.12, line, labels[model], transform=axes.transAxes, va="center", size=7)
    axes.set(xlabel="Question accuracy (%)", ylabel="Masks: J&F (%)", axisbelow=True)
    axes.tick_params(labelsize=7)
    axes.grid(color=FAINT, lw=0.5)
    return canvas
