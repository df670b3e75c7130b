from dynaeval.report.table import FORMATS

# Files that the default target asks for.
AID_TABLES = [f"results/tables/{name}{suffix}" for name in plan.aid_tables() for suffix in FORMATS]


rule look:
    input:
        questions="results/items/{dataset}",
        weights=lambda w: plan.models[w.model].needs(),
    output:
        "results/shards/looks/{model}/{dataset}/{shard}.jsonl",
    log:
        "results/logs/look/{model}/{dataset}/{shard}.log",
    conda:
        lambda w: environment_of(plan.models[w.model])
    threads: lambda w: threads_of(plan.models[w.model])
    resources:
        **resources_of(lambda w: plan.models[w.model]),
    params:
        job=plan.look_job,
        python=lambda w: python_of(plan.models[w.model]),
    shell:
        MODEL_JOB


if workflow.nodes:

    use rule look as look_here with:
        wildcard_constraints:
            model=any_of(name for name, model in plan.models.items() if is_light(model)),
        localrule: True

    ruleorder: look_here > look


rule hints:
    input:
        questions="results/items/{dataset}",
        needs=plan.hint_needs,
    output:
        "results/shards/hints/{model}/{dataset}/{shard}.jsonl",
    log:
        "results/logs/hints/{model}/{dataset}/{shard}.log",
    conda:
        workflow_environment
    threads: lambda w: threads_of(hint_maker_of(w))
    resources:
        **resources_of(hint_maker_of),
    params:
        job=plan.hints_job,
        python="",
    shell:
        MODEL_JOB


for table_name in plan.aid_tables():

    rule:
        name:
            table_name
        input:
            plan.each_run(SCORES),
            plan.each_run(REPLIES) if table_name == "ablation" else plan.baselines(),
        output:
            multiext(f"results/tables/{table_name}", *FORMATS),
        log:
            f"results/logs/{table_name}.log",
        localrule: True
        conda:
            workflow_environment
        params:
            job=lambda w, stage=table_name: job(stage, config=plan.config),
        shell:
            "job {params.job:q} {threads} {log:q}"
