rule tables:
    input:
        plan.each_run(SCORES),
        plan.baselines(),
    output:
        report("results/tables/main.csv", "captions/main.rst", "Tables"),
        "results/tables/main.md",
        "results/tables/main.tex",
        report("results/tables/scores.csv", "captions/scores.rst", "Tables"),
        report("results/tables/judges.csv", "captions/judges.rst", "Tables"),
        report("results/tables/comparisons.csv", "captions/comparisons.rst", "Tables"),
        report(
            directory("results/tables/paper"),
            "captions/paper.rst",
            "The papers' tables",
            patterns=["{table}.csv"],
        ),
    log:
        "results/logs/tables.log",
    localrule: True
    conda:
        workflow_environment
    params:
        job=lambda w: job("tables", config=plan.config),
    shell:
        "job {params.job:q} {threads} {log:q}"
