"""Question accuracy against J&F, for the models that have both."""

from dynaeval.benchmarks.common.tables import under
from dynaeval.report.colours import BLUE, FAINT
from dynaeval.report.figures.canvas import Canvas, labels_of
from dynaeval.report.grid import Grid

BOTH = under("Overall", "accuracy", "jf")
SIDE = 3.8


def with_both(grid: Grid) -> Grid:
    return grid.only(grid.cells["value"].dropna().index if len(grid.headings) == len(BOTH) else [])


def accuracy_masks_figure(grid: Grid) -> Canvas:
    """Points carry numbers and a key gives the names, since thirty names would cover each other."""
    grid = grid.ranked()
    labels, notes = labels_of(grid)
    about = "Models that both answer questions and draw masks, with 95% intervals."
    canvas = Canvas(f"{grid.title}: questions against masks", [about, *notes])
    axes = canvas.panel(0, 0, SIDE, SIDE)
    for number, model in enumerate(grid.models, 1):
        (x, y), lows, highs = (100 * grid.cells.loc[model, field] for field in ("value", "ci_low", "ci_high"))
        across, up = zip(lows, highs, strict=True)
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
