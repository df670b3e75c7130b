rule infer:
    input:
        questions="results/items/{dataset}",
        weights=lambda w: plan.models[w.model].needs(),
        prompts=plan.release_files,
        hints=plan.hints,
    output:
        "results/shards/answers/{model}/{dataset}/{shard}.jsonl",
    log:
        "results/logs/infer/{model}/{dataset}/{shard}.log",
    conda:
        lambda w: environment_of(plan.models[w.model])
    threads: lambda w: threads_of(plan.models[w.model])
    resources:
        **resources_of(lambda w: plan.models[w.model]),
    params:
        job=plan.infer_job,
        python=lambda w: python_of(plan.models[w.model]),
    shell:
        MODEL_JOB


if workflow.nodes:

    use rule infer as infer_here with:
        wildcard_constraints:
            model=any_of(name for name, model in plan.models.items() if is_light(model)),
        localrule: True

    ruleorder: infer_here > infer


rule segment:
    input:
        questions="results/items/{dataset}",
        answers="results/shards/answers/{model}/{dataset}/{shard}.jsonl",
        weights=lambda w: plan.segmenters[w.model].needs(),
    output:
        "results/shards/masks/{model}/{dataset}/{shard}.jsonl",
    log:
        "results/logs/segment/{model}/{dataset}/{shard}.log",
    conda:
        workflow_environment
    threads: lambda w: threads_of(segmenter_of(w))
    resources:
        **resources_of(segmenter_of),
    params:
        job=plan.segment_job,
        python="",
    shell:
        MODEL_JOB


rule replies:
    input:
        questions="results/items/{dataset}",
        shards=plan.shards,
    output:
        directory("results/replies/{model}/{dataset}"),
    log:
        "results/logs/replies/{model}/{dataset}.log",
    localrule: True
    conda:
        workflow_environment
    params:
        job=plan.replies_job,
    shell:
        "job {params.job:q} {threads} {log:q}"
