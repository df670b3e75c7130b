"""Landscapes, landmarks, maps and disasters, each with the CHOICE questions that it answers."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw

from dynaeval.benchmarks.drawing.paint import as_bytes, blotches
from dynaeval.benchmarks.drawing.questions import Question, pick, single_choice
from dynaeval.benchmarks.drawing.town import draw_town

Scene = tuple[np.ndarray, dict[str, Question]]  # a picture, and its questions by task


class Land(NamedTuple):
    caption: str
    kit: str
    hazard: str


LANDS = {
    "Forest": Land("Green tree crowns crowd the ground.", "Boots for woodland paths", "Logging"),
    "Desert": Land("Sand dunes run in long ridges.", "A sun hat for the dunes", "Sandstorms"),
    "Sea": Land("Waves cross open blue water.", "A boat and a life jacket", "Oil spills"),
    "Town": Land("Streets divide lots with roofs and lawns.", "A street map", "Traffic fumes"),
}
SAND = (215, 185, 130)
LANDMARKS = {
    "The Pentagon": "Arlington",
    "The pyramids": "Giza",
    "The Colosseum": "Rome",
    "The Arc de Triomphe": "Paris",
}
OUTLINES = {"A triangle": 3, "A square": 4, "A hexagon": 6, "A circle": 60}
DISASTERS = {  # the colours of the stricken ground and of its edge
    "Flood": ((70, 105, 140), (110, 135, 150)),
    "Fire": ((28, 24, 22), (255, 110, 20)),
    "Mudslide": ((115, 80, 45), (90, 62, 38)),
    "Snowstorm": ((245, 247, 252), (210, 218, 230)),
}


def ground(rng: Generator, pixels: int, colour: tuple[int, int, int], roughness: float) -> Image.Image:
    return Image.fromarray(as_bytes(colour + roughness * blotches(rng, pixels, 4)[..., None]))


def _land(rng: Generator, pixels: int, kind: str) -> np.ndarray:
    if kind == "Town":
        return draw_town(rng, pixels, 1)[0].rgb
    if kind == "Forest":
        picture = ground(rng, pixels, (22, 50, 26), 4)
        pen = ImageDraw.Draw(picture)
        for x, y, light in rng.random((700, 3)):
            crown = tuple(int(band * (0.7 + 0.7 * light)) for band in (45, 100, 42))
            pen.circle((x * pixels, y * pixels), pixels / 40, crown, (20, 45, 24))
        return np.asarray(picture)
    colour, ridges = (SAND, 5) if kind == "Desert" else ((35, 90, 150), 16)
    phase = np.indices((pixels, pixels)).sum(axis=0) * ridges / pixels
    phase += 0.4 * blotches(rng, pixels, pixels / 5)
    return as_bytes(np.asarray(ground(rng, pixels, colour, 3)) * (0.82 + 0.28 * (phase % 1))[..., None])


def landscape(rng: Generator, pixels: int) -> Scene:
    kind = pick(rng, LANDS)
    captions, kits, hazards = zip(*LANDS.values(), strict=True)
    land = LANDS[kind]
    return _land(rng, pixels, kind), {
        "scene_classification": single_choice("What kind of scene is this?", kind, LANDS),
        "image_caption": single_choice("Which sentence describes this image?", land.caption, captions),
        "situation_inference": single_choice("What would you need most to cross this place?", land.kit, kits),
        "environmental_assessment": single_choice("Which threat fits this place best?", land.hazard, hazards),
    }


def landmark(rng: Generator, pixels: int) -> Scene:
    name, turn, middle = pick(rng, LANDMARKS), rng.uniform(0, 72), pixels / 2
    picture = ground(rng, pixels, SAND if name == "The pyramids" else (120, 125, 112), 7)
    pen, stone, shade = ImageDraw.Draw(picture), (222, 212, 190), (105, 92, 75)
    if name == "The Pentagon":
        for ring in range(11):
            fill = (70, 120, 55) if ring == 10 else (stone, shade)[ring % 2]
            pen.regular_polygon((middle, middle, pixels * (0.42 - 0.026 * ring)), 5, turn, fill)
    elif name == "The Colosseum":
        for ring in range(9):
            left, top = pixels * (0.08 + 0.025 * ring), pixels * (0.17 + 0.025 * ring)
            pen.ellipse((left, top, pixels - left, pixels - top), (stone, shade)[ring % 2])
    elif name == "The pyramids":
        for x, y, half in pixels * np.array([(0.74, 0.26, 0.17), (0.42, 0.58, 0.14), (0.17, 0.84, 0.07)]):
            for side, light in enumerate((0.7, 1.12, 0.9, 0.5)):
                corner = half * (1 + 1j) * 1j**side
                face = [(x + point.real, y + point.imag) for point in (0, corner, corner * 1j)]
                pen.polygon(face, tuple(int(band * light) for band in SAND))
    else:
        for avenue in pixels * np.exp(1j * np.radians(turn + np.arange(0, 360, 30))):
            pen.line((middle, middle, middle + avenue.real, middle + avenue.imag), (60, 60, 65), pixels // 28)
        pen.circle((middle, middle), pixels * 0.2, (60, 60, 65))
        pen.rectangle([pixels * edge for edge in (0.42, 0.45, 0.58, 0.55)], stone)
    return np.asarray(picture), {
        "landmark_recognition": single_choice("Which landmark is drawn here from above?", name, LANDMARKS),
        "geospatial_determination": single_choice(
            "In which city is this landmark?", LANDMARKS[name], LANDMARKS.values()
        ),
    }


def island_map(rng: Generator, pixels: int) -> Scene:
    outline, picture = pick(rng, OUTLINES), Image.new("RGB", (pixels, pixels), (170, 210, 235))
    pen = ImageDraw.Draw(picture)
    for offset in range(0, pixels, pixels // 6):
        pen.line((offset, 0, offset, pixels), "white")
        pen.line((0, offset, pixels, offset), "white")
    x, y, radius = pixels * rng.uniform((0.4, 0.4, 0.25), (0.6, 0.6, 0.38))
    pen.regular_polygon((x, y, radius), OUTLINES[outline], rng.uniform(0, 90), (235, 228, 190), "black")
    question = single_choice("What is the shape of the island on this map?", outline, OUTLINES)
    return np.asarray(picture), {"map_recognition": question}


def disaster(rng: Generator, pixels: int) -> Scene:
    name, picture = pick(rng, DISASTERS), draw_town(rng, pixels, 1)[0].rgb
    reach = blotches(rng, pixels, pixels / 4)
    for colour, quantile in zip(reversed(DISASTERS[name]), (0.45, 0.55), strict=True):
        stricken = reach > np.quantile(reach, quantile)
        picture[stricken] = 0.15 * picture[stricken] + 0.85 * np.array(colour)
    return picture, {
        "disaster_discrimination": single_choice("Which disaster struck this town?", name, DISASTERS)
    }
