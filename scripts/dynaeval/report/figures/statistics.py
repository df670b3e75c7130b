"""A dataset's items by subset and kind, and how many pictures its scenes have."""

import pandas as pd
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from dynaeval.report.colours import BLUE, GREEN, GREY, ORANGE, PINK, SKY
from dynaeval.report.figures.canvas import Canvas

COLOURS = {"choice": BLUE, "text": ORANGE, "box": PINK, "mask": GREEN, "change": SKY}
LINE, WIDTH, MOST_BINS = 0.17, 2.6, 30


def statistics_figure(title: str, sizes: pd.DataFrame, notes: list[str]) -> Canvas:
    counts = sizes.groupby(["subset", "kind"], observed=True).size().unstack(fill_value=0)
    legend = [Patch(color=COLOURS[kind], label=kind) for kind in counts]
    canvas = Canvas(
        f"{title}: statistics", [f"{len(sizes):,} items on {sizes.scene.nunique():,} scenes", *notes], legend
    )
    height = max(1.4, LINE * len(counts))
    bars = canvas.panel(0, 0, WIDTH, height)
    for kind, left in (counts.cumsum(axis=1) - counts).items():
        drawn = bars.barh(range(len(counts)), counts[kind], left=left, color=COLOURS[kind])
    bars.bar_label(drawn, [f"{total:,}" for total in counts.sum(axis=1)], padding=2, size=6.5)
    bars.set(xlabel="items", ylim=(len(counts) - 0.4, -0.6))
    bars.set_yticks(range(len(counts)), list(counts.index), size=7)
    bars.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    pictures = sizes.groupby("scene").pictures.max().dropna()
    if pictures.nunique() > 1:
        histogram = canvas.panel(WIDTH + 0.9, 0, WIDTH, min(height, 2))
        span = pictures.min() - 0.5, pictures.max() + 0.5
        histogram.hist(pictures, min(MOST_BINS, int(span[1] - span[0])), range=span, color=GREY, rwidth=0.9)
        histogram.set(xlabel="images or frames", ylabel="scenes")
        histogram.locator_params(integer=True)
    return canvas
