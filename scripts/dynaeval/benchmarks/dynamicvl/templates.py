"""The words of DynamicVL's prompts. Its written tasks have no question in the data."""

from dynaeval.scoring.scheme import Criterion

PROMPTS = {
    "BCA-Report": "In up to three sentences, report how the land cover changed. Give the first and last "
    "year, the main transitions from one cover to another, and the share of the area in percent for each.",
    "CSE-Report": "For each pair of consecutive years, report by how many percent the built area expanded "
    "or shrank, in the form 'X% expansion from YEAR to YEAR', 'X% shrinkage from YEAR to YEAR' or "
    "'no change from YEAR to YEAR'.",
    "DTC": "Describe how this place changed. Start with the overall trend, then give the changes in time "
    "order and say where in the image each one is.",
    "RCC": "Describe only what is inside the red box. For each range of years, give the cover at its start "
    "and what changed or stayed the same.",
}

CRITERIA = {
    "LCT": Criterion(
        "land_cover_type_identification_accuracy",
        "the covers before and after and the direction of change are right, and no main one is missed",
    ),
    "TPA": Criterion("time_period_accuracy", "the first and last years are right"),
    "CQA": Criterion(
        "change_quantification_accuracy", "the percentages are complete and near the reference's"
    ),
    "CRP": Criterion("change_rate_precision", "the rates, taken alone, are near the reference's"),
    "CPA": Criterion("change_pattern_accuracy", "the kind of change and its course over time are right"),
    "TC": Criterion("temporal_coverage", "every period that matters is there, in order"),
    "SA": Criterion("spatial_accuracy", "the places and their relations are right"),
    "PF": Criterion("process_fidelity", "the first state, the stages and the last state are right"),
    "RC": Criterion("region_containment", "nothing from outside the marked box is described"),
}
