from dynaeval.layout import ITEMS
from dynaeval.protocol.papers import published_runs


def runs_in_the_papers(wildcards):
    runs = [(entry.name, dataset.name) for entry, dataset in published_runs(plan.config)]
    folders = [folder / model / dataset for model, dataset in runs for folder in (REPLIES, SCORES)]
    return [*sorted({ITEMS / dataset for _, dataset in runs}), *folders]


rule reproduction:
    input:
        runs_in_the_papers,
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
