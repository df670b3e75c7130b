def reported(path, caption, category="Tables", **more):
    """An output that `snakemake --report` shows, with its caption from captions/."""
    return report(path, caption=f"captions/{caption}.rst", category=category, **more)


rule tables:
    input:
        plan.each_run(SCORES),
        plan.baselines(),
    output:
        reported("results/tables/main.csv", "main"),
        "results/tables/main.md",
        "results/tables/main.tex",
        reported("results/tables/scores.csv", "scores"),
        reported("results/tables/judges.csv", "judges"),
        reported("results/tables/comparisons.csv", "comparisons"),
        reported(directory("results/tables/paper"), "paper", "The papers' tables", patterns=["{table}.csv"]),
    log:
        "results/logs/tables.log",
    localrule: True
    conda:
        workflow_environment
    params:
        job=lambda w: job("tables", config=plan.config),
    shell:
        "job {params.job:q} {threads} {log:q}"
