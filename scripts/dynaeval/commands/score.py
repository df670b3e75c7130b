"""`dynaeval score`: saved outputs to figures, with no workflow and no torch."""

from pathlib import Path

from dynaeval.benchmarks import benchmark_class
from dynaeval.benchmarks.saved import SavedFolder
from dynaeval.errors import Problems, UserError
from dynaeval.judging.saved import read_saved_judgements, saved_judges
from dynaeval.predictions import import_caveats, import_replies
from dynaeval.processes import usable_cores
from dynaeval.records import BoxScale, Row
from dynaeval.report.csv_files import write_scores_csv
from dynaeval.scoring.caveats import in_words
from dynaeval.scoring.coverage import rows_and_caveats
from dynaeval.scoring.grades import check_judge, failed_check_note, with_grades
from dynaeval.scoring.items import score_items


def show(rows: list[Row]) -> None:
    lines: list[tuple[str, ...]] = [
        ("subset", "metric", "value", "95% interval", "n", "unparsed", "truncated", "failed")
    ]
    for row in rows:
        figures = (
            ("", "") if row.value is None else (f"{row.value:.4f}", f"{row.ci_low:.3f} to {row.ci_high:.3f}")
        )
        counts = map(str, (row.n, row.n_unparsed, row.n_truncated, row.n_failed))
        lines.append((row.subset, row.metric, *figures, *counts))
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    print("\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines))


def score(
    benchmark: str, data: Path, predictions: Path, csv: Path | None, boxes: BoxScale | None, split: str
) -> None:
    reader, problems, saved = benchmark_class(benchmark)(), Problems(), SavedFolder(predictions)
    items = reader.items(data, split, (), problems)
    problems.raise_any()
    if not (replies := import_replies(reader, saved, items, boxes)):
        raise UserError(f"{predictions}: holds no predictions for {data}; expected {reader.saved_form}")
    judgements = {
        judge: list(read_saved_judgements(saved, judge, items)) for judge in saved_judges(saved, items)
    }
    scores = with_grades(score_items(items, replies, usable_cores()), items, judgements)
    rows, caveats = rows_and_caveats(reader, items, replies, scores)
    notes = [caveat.text for caveat in (*import_caveats(reader, saved), *caveats)]
    checks = filter(None, (check_judge(judge, given) for judge, given in judgements.items()))
    notes += [failed_check_note(check.judge) for check in checks if not check.passed]
    if csv:
        name = predictions.resolve().name
        write_scores_csv(csv, ((name, benchmark, row, notes + in_words([("", row)])) for row in rows))
    show(rows)
    for note in notes + in_words((row.subset, row) for row in rows):
        print(f"note: {note}")
