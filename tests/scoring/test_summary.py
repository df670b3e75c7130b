import numpy as np
import pytest
from scipy import stats

from dynaeval.benchmarks.choice import Choice
from dynaeval.benchmarks.choice.tasks import TASKS
from dynaeval.records import ChoiceItem, Picture, Reply, Score, TextItem
from dynaeval.scoring.baselines import baseline_scores
from dynaeval.scoring.items import score_item, score_items
from dynaeval.scoring.scheme import Scheme
from dynaeval.scoring.summary import summarise

MEDIA = (Picture("unused.png"),)


def scored(value, group, subset="s", metric="accuracy"):
    return Score(
        id="", subset=subset, group=str(group), item_kind="choice", outcome="right", values={metric: value}
    )


def interval(scores):
    (row,) = summarise(scores, Scheme())
    return row.ci_low, row.ci_high


def test_independent_items_get_the_jeffreys_interval():
    assert interval([scored(at < 30, at) for at in range(100)]) == pytest.approx(
        stats.beta.interval(0.95, 30.5, 70.5), abs=0.01
    )


def test_a_few_items_that_agree_leave_doubt():
    low, high = interval([scored(1, at) for at in range(3)])
    assert low < 0.6
    assert high == 1


def test_asking_a_clip_the_same_thing_seven_times_adds_no_certainty():
    once = [scored(at % 2, at) for at in range(20)]
    assert interval(once * 7) == pytest.approx(interval(once))


def test_intervals_cover_the_truth_when_clips_differ():
    random, covered = np.random.default_rng(0), 0
    for _ in range(300):
        skills = random.beta(1.4, 0.6, 25)
        low, high = interval(
            [scored(float(random.random() < p), at) for at, p in enumerate(skills) for _ in range(7)]
        )
        covered += low <= 0.7 <= high
    assert 0.92 <= covered / 300 <= 0.99


def test_dimensions_pool_their_questions_and_need_all_their_tasks():
    tasks = [name for name, task in TASKS.items() if task.code not in ("VG", "RES")]
    scores = [scored(1, name, name) for name in tasks] + [scored(0, at, "time_property") for at in range(2)]
    rows = {(row.subset, row.metric): row.value for row in summarise(scores, Choice())}
    assert rows["AttR", "accuracy"] == 0.5
    assert rows["SII", "accuracy_without_vg"] == 1
    assert not {("SII", "accuracy"), ("Overall", "accuracy")} & rows.keys()
    rows = summarise([*scores, scored(0, "vg", "visual_grounding")], Choice())
    assert [row.metric for row in rows if row.subset == "SII"] == ["accuracy"]


def question(name, answer="A", options=("x", "y"), subset="s"):
    return ChoiceItem(id=name, subset=subset, group=name, media=MEDIA, options=options, answer=answer)


def test_wrong_unreadable_and_failed_all_stay_in_n():
    replies = [
        Reply(text="A"),
        Reply(text="B"),
        Reply(text="hm", status="truncated"),
        Reply(text="A", status="refused"),
        Reply(status="failed"),
    ]
    items = [*(question(str(at)) for at in range(5)), question("0", subset="never attempted")]
    (row,) = summarise(
        score_items(items, {("s", str(at)): reply for at, reply in enumerate(replies)}), Scheme()
    )
    assert (row.value, row.n, row.n_unparsed, row.n_truncated, row.n_failed) == (0.2, 5, 1, 1, 2)


@pytest.mark.parametrize(("failed", "value"), [(1, 4), (2, None)])
def test_the_mean_is_withheld_when_over_1_in_20_judgements_failed(failed, value):
    (row,) = summarise([scored(None if at < failed else 4, at, metric="mean") for at in range(20)], Scheme())
    assert (row.value, row.n, row.n_failed) == (value, 20 - failed, failed)


def test_baselines():
    items = [
        question("1", "B", ("x", "long")),
        question("2", "B", ("long", "y")),
        question("3", "A", tuple("wxyz")),
    ]
    values = {name: summarise(scores, Scheme())[0].value for name, scores in baseline_scores(items).items()}
    assert values == pytest.approx(
        {"chance": 1.25 / 3, "commonest letter": 2 / 3, "longest option": 1.25 / 3}
    )


SPEED = "The rates were as follows: 1.09% from 2006 to 2009, 2% shrinkage from 2009 to 2011."
SHARES = "From 2016 to 2020, about 5% went from vegetation to bare ground, and 12-14% the other way."


@pytest.mark.parametrize(
    ("rates", "reference", "reply", "periods", "error"),
    [
        ("signed", SPEED, SPEED, 1, 0),
        (
            "signed",
            SPEED,
            "From 2009-2011 it shrank by 2%. Between 2006 and 2009, it grew 1.09 percent.",
            1,
            0,
        ),
        ("signed", SPEED, "1.09% expansion from 2006 to 2009, 2% expansion from 2009 to 2011", 1, 2),
        ("signed", SPEED, "No change from 2006 to 2009; -3% from 2009 to 2011", 1, 1.045),
        ("signed", SPEED, "1.09% from 2006 to 2009, 9% from 2011 to 2014", 1 / 3, 1),
        ("shares", SHARES, "Over 2016–2020, 13% greened and 4% was cleared.", 1, 0.5),
        ("shares", SHARES, "From 2016 to 2018 nothing happened.", 0, 9),
    ],
)
def test_figures_that_need_no_judge(rates, reference, reply, periods, error):
    item = TextItem(id="1", subset="s", group="g", media=MEDIA, reference=reference, criteria=(), rates=rates)
    assert score_item(item, Reply(text=reply)).values == pytest.approx(
        {"periods_right": periods, "rate_error": error}
    )
