rule tables:
    input:
        plan.each_run(SCORES),
    output:
        "results/tables/main.csv",
        "results/tables/scores.csv",
        "results/tables/judges.csv",
    log:
        "results/logs/tables.log",
    localrule: True
    conda:
        workflow_environment
    params:
        job=lambda w: job("tables", config=plan.config),
    shell:
        "job {params.job:q} {threads} {log:q}"
