rule judge:
    input:
        questions="results/items/{dataset}",
        replies="results/replies/{model}/{dataset}",
        needs=plan.judge_needs,
    output:
        "results/judgements/{judge}/{model}/{dataset}.jsonl",
    log:
        "results/logs/judge/{judge}/{model}/{dataset}.log",
    conda:
        lambda w: environment_of(plan.judges[w.judge])
    threads: lambda w: threads_of(plan.judges[w.judge])
    resources:
        **resources_of(lambda w: plan.judges[w.judge]),
    params:
        job=plan.judge_job,
        python=lambda w: python_of(plan.judges[w.judge]),
    shell:
        MODEL_JOB


if workflow.nodes:

    use rule judge as judge_here with:
        wildcard_constraints:
            judge=any_of(name for name, judge in plan.judges.items() if is_light(judge)),
        localrule: True

    ruleorder: judge_here > judge


rule score:
    input:
        questions="results/items/{dataset}",
        replies="results/replies/{model}/{dataset}",
        judgements=plan.judgements,
    output:
        directory("results/scores/{model}/{dataset}"),
    log:
        "results/logs/score/{model}/{dataset}.log",
    localrule: True
    conda:
        workflow_environment
    threads: lambda w: 4 if plan.datasets[w.dataset].benchmark == "dynbench" else 1
    params:
        job=lambda w: plan.scoring_job("score", w),
    shell:
        "job {params.job:q} {threads} {log:q}"


rule export_run:
    input:
        questions="results/items/{dataset}",
        replies="results/replies/{model}/{dataset}",
        judgements=plan.judgements,
    output:
        directory("results/exports/{model}/{dataset}"),
    log:
        "results/logs/export/{model}/{dataset}.log",
    localrule: True
    conda:
        workflow_environment
    params:
        job=lambda w: plan.scoring_job("export", w),
    shell:
        "job {params.job:q} {threads} {log:q}"


rule export:
    input:
        plan.each_run(EXPORTS),
