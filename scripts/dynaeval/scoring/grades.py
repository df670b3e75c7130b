"""Judges' grades as scores, and whether a judge can be trusted."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from msgspec.structs import replace

from dynaeval.records import Item, JudgeCheck, Judgement, Score, TextItem

# A judge must grade references this much above other items' references, on the scale of 0 to 5.
LEAST_GAP = 1.0


def with_grades(
    scores: Sequence[Score], items: Sequence[Item], judgements: Mapping[str, Sequence[Judgement]]
) -> list[Score]:
    """The first judge's metrics have plain names; the others' end in `@judge`."""
    criteria = {item.key: item.criteria for item in items if isinstance(item, TextItem)}
    # A subset with no readable answer needed no call, so a judge's silence on it means nothing.
    answered = {score.subset for score in scores if score.outcome == "ungraded"}
    graded = list(scores)
    for number, (judge, verdicts) in enumerate(judgements.items()):
        suffix = f"@{judge}" if number else ""
        grades = {(given.subset, given.id): given.grades for given in verdicts if given.graded == "reply"}
        skipped = answered - {judgement.subset for judgement in verdicts}
        for index, score in enumerate(graded):
            if not verdicts or score.item_kind != "text" or score.subset in skipped:
                continue
            codes = criteria[score.key]
            unanswered = score.outcome in ("unparsed", "failed")
            given = dict.fromkeys(codes, 0) if unanswered else grades.get(score.key)
            values = {**given, "mean": fmean(given.values())} if given else dict.fromkeys([*codes, "mean"])
            named = {name + suffix: value for name, value in values.items()}
            graded[index] = replace(score, values=score.values | named)
    return graded


def failed_check_note(judge: str) -> str:
    return f"the judge {judge} cannot tell a right answer from a wrong one"


def check_judge(judge: str, judgements: Sequence[Judgement]) -> JudgeCheck | None:
    """None if the judge was not tested, as with saved judgements."""
    means = [(given.graded, fmean(given.grades.values())) for given in judgements if given.grades]
    right = [mean for graded, mean in means if graded == "reference"]
    wrong = [mean for graded, mean in means if graded == "other_reference"]
    if all(judgement.graded == "reply" for judgement in judgements):
        return None
    if not (right and wrong):
        return JudgeCheck(judge, 0, None, None, False)
    return JudgeCheck(judge, len(right), fmean(right), fmean(wrong), fmean(right) - fmean(wrong) >= LEAST_GAP)
