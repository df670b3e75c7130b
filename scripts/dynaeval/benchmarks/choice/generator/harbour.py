"""One picture of ships, which serves all of CHOICE's tasks about objects."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from dynaeval.benchmarks.choice.generator.scenes import ground
from dynaeval.benchmarks.drawing.paint import COLOURS, PLACES
from dynaeval.benchmarks.drawing.questions import Question, pick, shuffled, single_choice

SEA = (30, 70, 115)
METRES = 300  # the width of the picture
LENGTHS = (50, 60, 70, 80)
# Degrees clockwise from the right.
BEARINGS = {"Horizontal": 0, "Top left to bottom right": 45, "Vertical": 90, "Bottom left to top right": 135}
ABSENT = "It is not in the picture"


@dataclass(frozen=True)
class Ship:
    colour: str
    cell: int  # of the 3 x 3 grid
    bearing: str
    metres: int

    def outline(self, points: list[tuple[float, float]]) -> np.ndarray:
        """From along and across the ship, each from -1 to 1, to the picture's x and y from 0 to 1."""
        angle = np.radians(BEARINGS[self.bearing])
        turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        centre = (np.array([self.cell % 3, self.cell // 3]) + 0.5) / 3
        return centre + (np.array(points) * (1, 0.32) * self.metres / METRES / 2) @ turn

    @property
    def corners(self) -> np.ndarray:
        return self.outline([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def draw_harbour(rng: Generator, pixels: int) -> tuple[np.ndarray, list[Ship], np.ndarray]:
    """The picture, its ships, and the mask of the first. No other ship has the colour of the first two."""
    colours, cells = shuffled(rng, COLOURS), shuffled(rng, range(len(PLACES)))[: rng.integers(2, 6)]
    ships = [
        Ship(colour, cell, pick(rng, BEARINGS), pick(rng, LENGTHS))
        for colour, cell in zip(colours, cells, strict=False)
    ]
    picture, mask = ground(rng, pixels, SEA, 4), Image.new("1", (pixels, pixels))
    for ship in ships:
        hull = (ship.outline([(-1, -1), (0.55, -1), (1, 0), (0.55, 1), (-1, 1)]) * pixels).ravel().tolist()
        cabin = ship.outline([(-0.75, -0.5), (-0.4, -0.5), (-0.4, 0.5), (-0.75, 0.5)]) * pixels
        ImageDraw.Draw(picture).polygon(hull, COLOURS[ship.colour])
        ImageDraw.Draw(picture).polygon(cabin.ravel().tolist(), (70, 70, 75))
        if ship is ships[0]:
            ImageDraw.Draw(mask).polygon(hull, 1)
    return np.asarray(picture), ships, np.asarray(mask)


def _ask_relation(ship: Ship, other: Ship) -> Question:
    """Wrong options point well away from the truth, since a knight's move is both `right` and `top right`."""
    ways = {
        place.capitalize(): np.array([cell // 3 - 1, cell % 3 - 1])
        for cell, place in enumerate(PLACES)
        if cell != 4
    }
    way = np.sign(np.subtract(divmod(ship.cell, 3), divmod(other.cell, 3)))
    right = [name for name, step in ways.items() if (step == way).all()]
    wrong = [name for name, step in ways.items() if step @ way <= 0]
    return Question(f"Where is the {ship.colour} ship, seen from the {other.colour} ship?", right, wrong)


def harbour_questions(rng: Generator, ships: list[Ship]) -> dict[str, Question]:
    first, second = ships[:2]
    places = [place.capitalize() for place in PLACES]
    missing = pick(rng, (colour for colour in COLOURS if colour not in {ship.colour for ship in ships}))
    present, sought = pick(rng, (second.colour, missing)), pick(rng, (second.colour, missing))
    elsewhere = shuffled(rng, (place for place in places if place != places[second.cell]))[:2]
    verdicts = ("No", "Yes", "Cannot tell")
    sizes = (f"The {second.colour} ship", "They are equally long", f"The {first.colour} ship")
    return {
        "object_counting": single_choice("How many ships are in this image?", str(len(ships)), "2345"),
        "object_localization": single_choice(
            f"Where is the {first.colour} ship?", places[first.cell], places
        ),
        "object_presence": single_choice(f"Is any ship {present}?", verdicts[present != missing], verdicts),
        "attribute_recognition": single_choice(
            f"How does the {first.colour} ship lie?", first.bearing, BEARINGS
        ),
        "hallucination_detection": single_choice(
            f"In which part of the image is the {sought} ship?",
            ABSENT if sought == missing else places[second.cell],
            [ABSENT, places[second.cell], *elsewhere],
        ),
        "attribute_comparison": single_choice(
            f"Which is longer, the {first.colour} ship or the {second.colour} ship?",
            sizes[np.sign(first.metres - second.metres) + 1],
            sizes,
        ),
        "spatial_relationship": _ask_relation(first, second),
        "physical_property": single_choice(
            f"The image is {METRES} metres wide. How many metres long is the {first.colour} ship?",
            str(first.metres),
            map(str, LENGTHS),
        ),
    }
