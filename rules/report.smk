from dynaeval.layout import ITEMS

# Files that the default target asks for.
REPORT_FILES = ["results/report.html", "results/figures", "results/provenance.json"]


def each_dataset(folder):
    return list(dict.fromkeys(f"{folder}/{dataset.name}" for _, dataset in plan.config.runs()))


def every_result(wildcards):
    return [*each_dataset(ITEMS), *plan.baselines(), *plan.each_run(REPLIES), *plan.each_run(SCORES)]


rule figures:
    input:
        every_result,
    output:
        reported(directory("results/figures"), "figure", "Figures", patterns=["{figure}.png"]),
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
        every_result,
    output:
        reported("results/provenance.json", "provenance", "Provenance"),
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
        every_result,
        each_dataset("results/report/items"),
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
