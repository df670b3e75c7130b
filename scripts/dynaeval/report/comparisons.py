"""comparisons.csv: every pair of models on every headline score."""

from itertools import combinations

import pandas as pd

from dynaeval.report.results import Column, Results
from dynaeval.scoring.paired import LEVEL, Difference, holm


def comparisons(results: Results) -> pd.DataFrame:
    lines = []
    for dataset in results.datasets.values():
        for column, pairing in results.pairings(dataset, results.headlines(dataset), results.models).items():
            shared = [*results.shared_notes([column]), results.doubt_about(column)]
            notes = {
                model: [f"{model}: {note}" for note in results.model_notes(model, [column])]
                for model in pairing.models
            }
            for a, b in combinations(pairing.models, 2):
                if difference := pairing.difference(a, b):
                    caveats = "; ".join(filter(None, shared + notes[a] + notes[b]))
                    lines.append((*column, a, b, *difference, caveats))
    frame = pd.DataFrame(lines, columns=[*Column._fields, "model_a", "model_b", *Difference._fields, "notes"])
    frame["p_holm"] = holm(list(frame.p))
    frame["significant"] = (frame.p_holm < LEVEL).map({True: "yes", False: "no"})
    return frame.assign(notes=frame.pop("notes"))
