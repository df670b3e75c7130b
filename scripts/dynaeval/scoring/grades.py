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
    criteria = {(item.subset, item.id): item.criteria for item in items if isinstance(item, TextItem)}
    # A subset with no readable answer needed no call, so a judge's silence on it means nothing.
    answered = {score.subset for score in scores if score.outcome == "ungraded"}
    graded = list(scores)
    for number, (judge, own) in enumerate(judgements.items()):
        suffix = f"@{judge}" if number else ""
        grades = {(one.subset, one.id): one.grades for one in own if one.graded == "reply"}
        skipped = answered - {one.subset for one in own}
        for at, score in enumerate(graded):
            if not own or score.item_kind != "text" or score.subset in skipped:
                continue
            codes = criteria[score.subset, score.id]
            unanswered = score.outcome in ("unparsed", "failed")
            given = dict.fromkeys(codes, 0) if unanswered else grades.get((score.subset, score.id))
            values = {**given, "mean": fmean(given.values())} if given else dict.fromkeys([*codes, "mean"])
            named = {name + suffix: value for name, value in values.items()}
            graded[at] = replace(score, values=score.values | named)
    return graded


def failed_check_note(judge: str) -> str:
    return f"the judge {judge} cannot tell a right answer from a wrong one"


def check_judge(judge: str, judgements: Sequence[Judgement]) -> JudgeCheck | None:
    """None if the judge was not tested, as with saved judgements."""
    right, wrong = (
        [fmean(one.grades.values()) for one in judgements if one.graded == graded and one.grades]
        for graded in ("reference", "other_reference")
    )
    if all(one.graded == "reply" for one in judgements):
        return None
    if not (right and wrong):
        return JudgeCheck(judge, 0, None, None, False)
    return JudgeCheck(judge, len(right), fmean(right), fmean(wrong), fmean(right) - fmean(wrong) >= LEAST_GAP)
