"""What all figures share: style, panels laid out in inches, the title and notes, and saving."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from dynaeval.report.colours import GREY
from dynaeval.report.grid import Grid
from dynaeval.report.table import footnotes_of

DPI = 200
matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # a name with dollar signs is no formula
        "text.usetex": False,
        "font.size": 8,
        "axes.titlesize": 8,
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "xtick.labelsize": 7,
        "legend.frameon": False,
        "legend.fontsize": 7.5,
        "legend.borderaxespad": 0,
        "legend.borderpad": 0,
        "pdf.fonttype": 42,  # publishers refuse Type 3
    }
)


def wrapped(text: str, width: int) -> str:
    return "\n".join(textwrap.wrap(text, width))


def labels_of(grid: Grid) -> tuple[dict[str, str], list[str]]:
    """Each model's name with the numbers of its notes, and all the notes."""
    notes, marks = footnotes_of([grid.model_notes[model] for model in grid.models])
    labels = {
        model: f"{model} ({mark})" if mark else model for model, mark in zip(grid.models, marks, strict=True)
    }
    return labels, [*grid.notes, *(f"({number}) {note}" for number, note in enumerate(notes, 1))]


@dataclass
class Canvas:
    """Panels are placed on a page of one inch, and the saved figure is cut to whatever they cover."""

    title: str
    notes: list[str]
    legend: Sequence[Artist] = ()
    figure: Figure = field(default_factory=lambda: Figure(figsize=(1, 1), dpi=DPI))

    def panel(self, left: float, top: float, width: float, height: float) -> Axes:
        return self.figure.add_axes((left, -top - height, width, height))

    def save(self, stem: Path) -> None:
        figure = self.figure
        renderer = FigureCanvasAgg(figure).get_renderer()
        boxes = [figure.get_tightbbox(renderer)]
        left, width = boxes[0].x0, max(boxes[0].width, 4.5)

        def add(artist: Artist) -> None:
            boxes.append(artist.get_window_extent(renderer).transformed(figure.dpi_scale_trans.inverted()))

        add(figure.text(left, boxes[0].y1 + 0.12, self.title, size=10, weight="bold", va="bottom"))
        if self.legend:
            longest = max(len(str(handle.get_label())) for handle in self.legend)
            columns = max(1, int(width / (0.5 + 0.053 * longest)))
            corner = (left, boxes[0].y0 - 0.08)
            add(figure.legend(handles=self.legend, ncols=columns, loc="upper left", bbox_to_anchor=corner))
        sentences = (f"{note[0].upper()}{note[1:].removesuffix('.')}." for note in self.notes)
        lines = wrapped(" ".join(sentences), int(19 * width))
        add(figure.text(left, Bbox.union(boxes).y0 - 0.1, lines, size=7, color=GREY, va="top"))
        whole = Bbox.union(boxes).padded(0.08)
        figure.savefig(f"{stem}.png", bbox_inches=whole, pil_kwargs={"compress_level": 3})
        figure.savefig(f"{stem}.pdf", bbox_inches=whole, metadata={"CreationDate": None})
