use rule queued as judge with:
    input:
        unpack(driver.inputs(plan.judge)),
    output:
        "<results>/judgements/{judge}/{model}/{dataset}.jsonl",
    log:
        "<results>/logs/judge/{judge}/{model}/{dataset}.log",


if driver.has_queue:

    use rule judge as judge_here with:
        wildcard_constraints:
            judge=any_of(name for name, row in plan.judges.items() if is_light(row.source)),
        localrule: True

    ruleorder: judge_here > judge


use rule queued as match with:
    input:
        unpack(driver.inputs(plan.match)),
    output:
        "<results>/shards/matches/{model}/{dataset}.jsonl",
    log:
        "<results>/logs/match/{model}/{dataset}.log",
    localrule: bool(plan.matcher and is_light(plan.matcher.model))


use rule local as score with:
    input:
        unpack(driver.inputs(plan.score)),
    output:
        directory("<results>/scores/{model}/{dataset}"),
    log:
        "<results>/logs/score/{model}/{dataset}.log",
    threads: lambda w: 4 if plan.may_have_masks(w.model) else 1


use rule local as export_run with:
    input:
        unpack(driver.inputs(plan.export)),
    output:
        directory("<results>/exports/{model}/{dataset}"),
    log:
        "<results>/logs/export/{model}/{dataset}.log",


rule export:
    input:
        [f"<results>/exports/{model}/{dataset}" for model, dataset in plan.runs],
