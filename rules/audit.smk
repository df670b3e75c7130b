rule audit:
    input:
        "results/items/{dataset}",
    output:
        findings="results/audit/{dataset}.csv",
        baselines="results/audit/{dataset}.baselines.json",
    log:
        "results/logs/audit/{dataset}.log",
    localrule: True
    conda:
        workflow_environment
    params:
        job=lambda w: job("audit", dataset=plan.datasets[w.dataset]),
    shell:
        "job {params.job:q} {threads} {log:q}"
