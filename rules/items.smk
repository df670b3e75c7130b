rule demo:
    output:
        directory("results/demo/{dataset}"),
    log:
        "results/logs/demo/{dataset}.log",
    localrule: True
    conda:
        workflow_environment
    params:
        job=plan.demo_job,
    shell:
        "job {params.job:q} {threads} {log:q}"


rule items:
    input:
        plan.data,
    output:
        directory("results/items/{dataset}"),
    log:
        "results/logs/items/{dataset}.log",
    localrule: True
    conda:
        workflow_environment
    threads: 8
    params:
        job=plan.items_job,
    shell:
        "job {params.job:q} {threads} {log:q}"
