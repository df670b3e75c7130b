# Files that the default target asks for.
REPORT_FILES = ["results/report.html", "results/figures", "results/provenance.json"]
REPORTED_DATASETS = list(dict.fromkeys(dataset.name for _, dataset in plan.config.runs()))
EVERY_RESULT = [
    *(f"results/items/{name}" for name in REPORTED_DATASETS),
    *plan.baselines(),
    *plan.each_run(REPLIES),
    *plan.each_run(SCORES),
]


rule figures:
    input:
        EVERY_RESULT,
    output:
        report(directory("results/figures"), "captions/figure.rst", "Figures", patterns=["{figure}.png"]),
    log:
        "results/logs/figures.log",
    localrule: True
    conda:
        workflow_environment
    threads: 4
    params:
        job=lambda w: job("figures", config=plan.config),
    shell:
        "job {params.job:q} {threads} {log:q}"


rule thumbnails:
    input:
        "results/items/{dataset}",
    output:
        directory("results/report/items/{dataset}"),
    log:
        "results/logs/thumbnails/{dataset}.log",
    localrule: True
    conda:
        workflow_environment
    threads: lambda w: 1 if plan.datasets[w.dataset].generate else 4
    params:
        job=lambda w: job("thumbnails", dataset=w.dataset),
    shell:
        "job {params.job:q} {threads} {log:q}"


rule provenance:
    input:
        EVERY_RESULT,
    output:
        report("results/provenance.json", "captions/provenance.rst", "Provenance"),
    log:
        "results/logs/provenance.log",
    localrule: True
    conda:
        workflow_environment
    params:
        job=lambda w: job("provenance", config=plan.config),
    shell:
        "job {params.job:q} {threads} {log:q}"


rule report_page:
    input:
        EVERY_RESULT,
        [f"results/report/items/{name}" for name in REPORTED_DATASETS],
        "results/figures",
        "results/tables/comparisons.csv",
        "results/provenance.json",
    output:
        "results/report.html",
        directory("results/report/answers"),
    log:
        "results/logs/report.log",
    localrule: True
    conda:
        workflow_environment
    params:
        job=lambda w: job("report", config=plan.config),
    shell:
        "job {params.job:q} {threads} {log:q}"
