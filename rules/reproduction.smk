from dynaeval.protocol.papers import published_runs

RUNS_IN_THE_PAPERS = [(entry.name, dataset.name) for entry, dataset in published_runs(plan.config)]


rule reproduction:
    input:
        sorted({f"results/items/{dataset}" for _, dataset in RUNS_IN_THE_PAPERS}),
        [folder / model / dataset for model, dataset in RUNS_IN_THE_PAPERS for folder in (REPLIES, SCORES)],
    output:
        "results/tables/reproduction.csv",
    log:
        "results/logs/reproduction.log",
    localrule: True
    conda:
        workflow_environment
    params:
        job=lambda w: job("reproduction", config=plan.config),
    shell:
        "job {params.job:q} {threads} {log:q}"
