"""Each model's abilities as a radar: laid over each other if they are few, else a small one for each."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from dynaeval.report.colours import BLUE, FAINT, GREEN, GREY, ORANGE, PINK
from dynaeval.report.figures.canvas import Canvas, labels_of, wrapped
from dynaeval.report.grid import Grid

STYLES = ((BLUE, "o", "-"), (ORANGE, "s", "--"), (GREEN, "^", "-."), (PINK, "D", ":"))
SPOKES = range(3, 17)  # fewer make no shape, and more cannot be labelled
RINGS = (0.25, 0.5, 0.75, 1)
ACROSS, SMALL = 6, 1.25


class Web:
    """A radar around a point of plain axes, which are many times quicker to draw than polar ones."""

    def __init__(
        self, axes: Axes, spokes: int, centre: tuple[float, float] = (0, 0), radius: float = 1
    ) -> None:
        angles = np.linspace(0, 2 * np.pi, spokes, endpoint=False)
        self.axes, self.centre, self.radius = axes, np.array(centre), radius
        self.directions = np.column_stack([np.sin(angles), np.cos(angles)])
        rings = [self.points(np.full(spokes, ring)) for ring in RINGS]
        lines = [*rings, *(np.array([self.centre, end]) for end in rings[-1])]
        axes.add_collection(LineCollection(lines, colors=FAINT, linewidths=0.6, zorder=0))

    def points(self, shares: np.ndarray) -> np.ndarray:
        """Closed; a missing score leaves a gap."""
        points = self.centre + self.radius * self.directions * shares[:, None]
        return np.vstack([points, points[:1]])

    def label(self, names: list[str], size: float) -> None:
        for name, (x, y) in zip(names, self.directions.round(2), strict=True):
            side = "left" if x > 0.2 else "right" if x < -0.2 else "center"
            level = "bottom" if y > 0.6 else "top" if y < -0.6 else "center"
            reach = self.radius * (1.12 if side == "center" else 1.05)
            self.axes.text(
                self.centre[0] + reach * x, self.centre[1] + reach * y, name, ha=side, va=level, size=size
            )

    def mark_rings(self) -> None:
        between = self.directions[:2].mean(0)
        for ring in RINGS:
            x, y = self.centre + ring * between
            self.axes.text(x, y, f"{ring:.0%}", size=6, color=GREY, ha="center", va="center")


def plain_panel(canvas: Canvas, inches: float, x: tuple[float, float], y: tuple[float, float]) -> Axes:
    axes = canvas.panel(0, 0, inches * (x[1] - x[0]), inches * (y[1] - y[0]))
    axes.set(xlim=x, ylim=y, autoscale_on=False)
    axes.set_axis_off()
    return axes


def radar_figure(grid: Grid) -> Canvas:
    labels, notes = labels_of(grid)
    shares = (grid.cells["value"].to_numpy() / [metric.high for metric in grid.metrics]).clip(min=0)
    about = (
        "Each spoke runs from 0 at the centre to the best possible score. A gap: the model has no such score."
    )
    canvas, names = Canvas(f"{grid.title}: abilities", [about, *notes]), list(map(str, grid.headings))

    if len(labels) <= len(STYLES):
        web = Web(plain_panel(canvas, 1.4, (-1.1, 1.1), (-1.1, 1.1)), len(names))
        web.label([f"{heading.group}\n{wrapped(heading.label, 22)}".strip() for heading in grid.headings], 8)
        web.mark_rings()
        for label, model_shares, (colour, marker, style) in zip(
            labels.values(), shares, STYLES, strict=False
        ):
            web.axes.plot(
                *web.points(model_shares).T, color=colour, marker=marker, ls=style, ms=4, lw=1.3, label=label
            )
        canvas.legend = web.axes.get_lines()
        return canvas

    across, step = min(ACROSS, len(labels)), 2.7
    down = -(-len(labels) // across)
    axes = plain_panel(canvas, SMALL / step, (-1.3, step * across - 1.3), (1.7 - 3 * down, 6.2))
    median = np.ma.median(np.ma.masked_invalid(shares), axis=0).filled(np.nan)
    key = Web(axes, len(names), (step * (across - 1) / 2, 4.2), 1.6)
    key.label(names, 7)
    axes.plot(*key.points(median).T, color=GREY, ls="--", lw=0.8)
    for index, (label, model_shares) in enumerate(zip(labels.values(), shares, strict=True)):
        centre = (step * (index % across), -3 * (index // across))
        web = Web(axes, len(names), centre)
        axes.plot(*web.points(median).T, color=GREY, ls="--", lw=0.6)
        axes.plot(*web.points(model_shares).T, color=BLUE, marker="o", ms=2, lw=1.1)
        axes.fill(
            *web.points(model_shares).T, color=BLUE, alpha=0 if np.isnan(model_shares).any() else 0.15, lw=0
        )
        axes.text(centre[0], centre[1] + 1.1, wrapped(label, 22), ha="center", va="bottom", size=6.5)
    canvas.legend = [
        Line2D([], [], color=BLUE, marker="o", ms=2, lw=1.1, label="the model"),
        Line2D([], [], color=GREY, ls="--", lw=0.8, label="the median of all models"),
    ]
    return canvas
