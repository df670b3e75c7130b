"""Saved outputs, through `dynaeval score`."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from workflows import read_csv

from dynaeval.benchmarks import benchmark_class
from dynaeval.benchmarks.common.predictions import export_replies
from dynaeval.cli.score import score
from dynaeval.errors import Problems, UserError
from dynaeval.records import Reply


def figures(benchmark, data, predictions="saved", boxes=None):
    score(benchmark, Path(data), Path(predictions), Path("out.csv"), boxes, "test")
    return {(row["subset"], row["metric"]): row for row in read_csv("out.csv")}


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, newline="")


def right_lines(generated):
    records = json.loads((generated / "dynamicvl/test/eco_assessment.json").read_text())
    replies = [
        {"id": f"eco_assessment_{at}", "response": one["ground_truth_option"]}
        for at, one in enumerate(records)
    ]
    return [json.dumps(reply) for reply in replies]


def test_each_current_item_counts_once(generated):
    stale = [
        '{"id": "eco_assessment_0", "response": "?"}',
        '{"id": "eco_assessment_999", "response": "a\u2028b"}',
    ]
    lines = [*stale, "", *right_lines(generated), '{"id": "eco_assessment_1", "resp']
    write("saved/org--model/EA.jsonl", "\ufeff" + "\r\n".join(lines))
    row = figures("dynamicvl", generated / "dynamicvl")["EA", "accuracy"]
    assert (row["value"], row["n"]) == ("1.0", str(len(right_lines(generated))))


def test_a_broken_line_in_the_middle_is_named(generated):
    write("saved/EA.jsonl", "\n".join(["{oops", *right_lines(generated)]))
    with pytest.raises(UserError, match=r"EA\.jsonl, line 1"):
        figures("dynamicvl", generated / "dynamicvl")


def test_a_folder_of_two_models_or_of_none_is_refused(generated):
    write("saved/notes.txt", "")
    with pytest.raises(UserError, match="holds no predictions"):
        figures("dynamicvl", generated / "dynamicvl")
    for model in ("one", "two"):
        write(f"saved/{model}/EA.jsonl", right_lines(generated)[0])
    with pytest.raises(UserError, match="give the folder of one model"):
        figures("dynamicvl", generated / "dynamicvl")


def test_a_reply_over_the_limit_is_refused(generated):
    write("saved/EA.jsonl", json.dumps({"id": "eco_assessment_0", "response": "A" * 1_000_001}))
    with pytest.raises(UserError, match="eco_assessment_0: over the limit"):
        figures("dynamicvl", generated / "dynamicvl")


def test_boxes_above_1_need_the_setting(generated):
    record = json.loads(next((generated / "choice").rglob("visual_grounding.json")).read_text())[0]
    corners = [(round(1000 * x), round(1000 * y)) for x, y in record["answer"]]
    write("saved/visual_grounding.json", json.dumps([{"id": record["id"], "response": str(corners)}]))
    with pytest.raises(UserError, match="`boxes`"):
        figures("choice", generated / "choice")
    row = figures("choice", generated / "choice", boxes="thousandths")["visual_grounding", "accuracy"]
    assert (row["value"], row["n"], row["n_failed"]) == ("0.5", "2", "1")


def save_square(path, left):
    pixels = np.zeros((20, 40), np.uint8)
    pixels[5:15, left : left + 10] = 255
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


@pytest.mark.parametrize("truth_name", ["frame_{position:04}_obj{k}.png", "{number:05}_obj{k}.jpg"])
def test_two_objects_with_truth_on_every_fifth_frame(truth_name):
    tasks = {"object_1": {"question": "One"}, "object_2": {"question": "Two"}}
    write("data/multi_json/src/clip_objmask.json", json.dumps(tasks))
    output = "saved/mask_details/src/clip_objmask_output"
    for position in range(11):
        save_square(f"data/frames/src/clip/{position + 1:05}.jpg", 0)
        for k, left in ((1, position), (2, 30 - position)):
            save_square(f"{output}/frame_{position:04}_obj{k}.png", left if k == 1 else left - 5)
            if position % 5 == 0:
                name = truth_name.format(position=position, number=position + 1, k=k)
                save_square(f"data/masks/src/clip/{name}", left)
    row = figures("dynbench", "data")["Inter-Object", "j"]
    assert (float(row["value"]), row["n"]) == (pytest.approx((1 + 1 / 3) / 2), "2")

    for file in Path(output).iterdir():
        file.rename(file.with_name(f"{file.stem[:10]}.png"))
    with pytest.raises(UserError, match="several objects"):
        figures("dynbench", "data")


def test_answers_are_matched_by_their_question_and_not_by_their_place(generated):
    for file in (generated / "dynbench").glob("multi_json/*/*_cameraqa.json"):
        records = [one | {"model_predict": one["answer"]} for one in reversed(json.loads(file.read_text()))]
        write(f"saved/qa_details/{file.parent.name}/{file.stem}_details.json", json.dumps(records))
    assert figures("dynbench", generated / "dynbench")["Camera-Object", "accuracy"]["value"] == "1.0"


def test_the_command_needs_no_torch_and_shows_no_traceback(generated):
    write("saved/EA.jsonl", "\n".join(right_lines(generated)))
    program = "import sys; sys.modules['torch'] = None; from dynaeval.cli import main; sys.exit(main())"
    command = [sys.executable, "-c", program, "score", "dynamicvl", str(generated / "dynamicvl")]
    assert "accuracy  1.0000" in subprocess.run([*command, "saved"], capture_output=True, text=True).stdout
    failed = subprocess.run([*command, "absent"], capture_output=True, text=True)
    assert (failed.returncode, failed.stderr) == (1, "error: absent: no such folder of predictions\n")


@pytest.mark.parametrize("benchmark", ["dynamicvl", "choice", "dynbench"])
def test_the_truth_exported_and_imported_scores_1(generated, benchmark):
    reader = benchmark_class(benchmark)()
    items = reader.items(generated / benchmark, "test", (), Problems())
    replies = {
        (item.subset, item.id): Reply(
            id=item.id, masks=getattr(item, "masks", None), change=getattr(item, "change", None)
        )
        for item in items
        if item.kind in ("mask", "change")
    }
    export_replies(reader, Path("saved"), items, replies)
    rows = figures(benchmark, generated / benchmark)
    assert {subset for subset, _ in replies} <= {subset for subset, _ in rows}
    assert [float(row["value"]) for row in rows.values()] == pytest.approx([1] * len(rows))
