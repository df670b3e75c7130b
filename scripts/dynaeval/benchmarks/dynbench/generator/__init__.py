"""Moving shapes in Dyn-Bench's layout, with the depth and camera poses of each clip."""

from itertools import product
from pathlib import Path

import numpy as np
from numpy.random import Generator

from dynaeval.benchmarks.drawing.paint import COLOURS, save
from dynaeval.benchmarks.drawing.questions import Dealer, Question, lettered, seeded, shuffled, single_choice
from dynaeval.benchmarks.drawing.settings import Generate
from dynaeval.benchmarks.dynbench.generator.raycast import render
from dynaeval.benchmarks.dynbench.generator.world import CAMERA_MOVES, FORMS, HEADINGS, Body, World, world_of
from dynaeval.media.video import sample_positions
from dynaeval.records import Video
from dynaeval.storage.files import write_json

SOURCE = "shapes"
OPTIONS = 4
TRENDS = ("It shrinks", "It grows", "It stays the same", "It falls to zero")


def _ask_trend(between: str, series: np.ndarray) -> Question:
    text = f"From the first frame to the last, what happens to the distance between {between}?"
    return single_choice(text, TRENDS[int(series[-1] > series[0])], TRENDS)


def _questions(rng: Generator, world: World) -> dict[str, list[Question]]:
    """By the suffix of their file."""
    bodies, (first, second) = world.bodies, world.bodies[:2]
    # Shapes that are not in the clip fill up the options.
    everything = [body.name for body in bodies] + shuffled(rng, map(" ".join, product(COLOURS, FORMS)))
    names = list(dict.fromkeys(everything))[: max(OPTIONS, len(bodies))]

    def which(text: str, body: Body) -> Question:
        return single_choice(text, f"The {body.name}", [f"The {name}" for name in names])

    nearest = min(bodies, key=lambda body: world.camera_distances(body)[-1])
    fastest = max(bodies, key=lambda body: float(np.linalg.norm(body.positions[-1] - body.positions[0])))
    hindmost = max(bodies, key=lambda body: body.positions[-1, 2])
    return {
        "cameraqa": [
            single_choice("What does the camera do?", world.camera_move, CAMERA_MOVES),
            _ask_trend(f"the camera and the {first.name}", world.camera_distances(first)),
            which("Which object is nearest to the camera in the last frame?", nearest),
        ],
        "qa": [
            which("Which object moves fastest over the floor?", fastest),
            _ask_trend(f"the {first.name} and the {second.name}", first.distances_to(second)),
        ],
        "sceneqa": [
            single_choice(f"Which way does the {second.name} move over the floor?", second.heading, HEADINGS),
            which("Which object is nearest to the back wall in the last frame?", hindmost),
        ],
    }


def _write_media(folder: Path, clip: str, world: World) -> list[str]:
    """Frames, masks and geometry. Returns the frames' paths."""
    geometry = folder / "geometry" / clip
    cameras = {"intrinsics": world.intrinsics.tolist(), "camera_to_world": world.camera_to_world.tolist()}
    write_json(geometry / "cameras.json", {"fps": world.fps, **cameras})
    paths = [f"frames/{clip}/frame_{position:04}.jpg" for position in range(len(world.camera_to_world))]
    for position, path in enumerate(paths):
        frame = render(world, position)
        save(folder / path, frame.rgb)
        np.save(geometry / f"depth_{position:04}.npy", frame.depth)
        for number in range(1, len(world.bodies) + 1):
            save(folder / "masks" / clip / f"frame_{position:04}_obj{number}.png", frame.bodies == number)
    return paths


def write_dynbench(folder: Path, size: Generate, split: str) -> None:
    rng = seeded("clip questions", size.seed, split)
    dealer = Dealer(rng)
    for number in range(size.count):
        world, clip = world_of(size, number, split), f"{SOURCE}/{SOURCE}_{number:04}"
        paths, stem = _write_media(folder, clip, world), folder / "multi_json" / clip
        sample = sample_positions(Video(clip, size.frames), None)
        sampling = {"frame_indices": sample, "frame_paths": [paths[position] for position in sample]}
        counts = {"total_frames": size.frames, "sampled_frames": len(sample)}
        write_json(Path(f"{stem}_frame_sampling.json"), {**counts, **sampling})

        for suffix, questions in _questions(rng, world).items():
            records = []
            for question in questions:
                options, (letter,) = dealer.deal(suffix, question, OPTIONS)
                records.append(
                    {"question": question.text, "options": lettered(options, ". "), "answer": letter}
                )
            write_json(Path(f"{stem}_{suffix}.json"), records)

        for suffix, k in (("cameramask", 1), ("objmask", 2), ("scenemask", size.objects)):
            body = world.bodies[k - 1]
            task = {"question": f"Segment the {body.name}.", "crop_caption": f"the {body.name}"}
            write_json(Path(f"{stem}_{suffix}.json"), {f"object_{k}": {**task, "crop_category": body.form}})
