from dynaeval.workflow.resources import is_light


use rule queued as train with:
    input:
        unpack(driver.inputs(plan.train)),
    output:
        "<results>/trained/{model}.safetensors",
    log:
        "<results>/logs/train/{model}.log",


use rule queued as look with:
    input:
        unpack(driver.inputs(plan.look)),
    output:
        "<results>/shards/looks/{model}/{dataset}/{shard}.jsonl",
    log:
        "<results>/logs/look/{model}/{dataset}/{shard}.log",


use rule queued as hints with:
    input:
        unpack(driver.inputs(plan.hints)),
    output:
        "<results>/shards/hints/{model}/{dataset}/{shard}.jsonl",
    log:
        "<results>/logs/hints/{model}/{dataset}/{shard}.log",


use rule queued as infer with:
    input:
        unpack(driver.inputs(plan.infer)),
    output:
        "<results>/shards/answers/{model}/{dataset}/{shard}.jsonl",
    log:
        "<results>/logs/infer/{model}/{dataset}/{shard}.log",


use rule queued as segment with:
    input:
        unpack(driver.inputs(plan.segment)),
    output:
        "<results>/shards/masks/{model}/{dataset}/{shard}.jsonl",
    log:
        "<results>/logs/segment/{model}/{dataset}/{shard}.log",


use rule local as replies with:
    input:
        unpack(driver.inputs(plan.replies)),
    output:
        directory("<results>/replies/{model}/{dataset}"),
    log:
        "<results>/logs/replies/{model}/{dataset}.log",


# A cluster's nodes may not reach an API, and calling one needs no queue.
if driver.has_queue:

    use rule look as look_here with:
        wildcard_constraints:
            model=any_of(name for name, row in plan.models.items() if is_light(row.source)),
        localrule: True

    ruleorder: look_here > look

    use rule infer as infer_here with:
        wildcard_constraints:
            model=any_of(name for name, row in plan.models.items() if is_light(row.source)),
        localrule: True

    ruleorder: infer_here > infer
