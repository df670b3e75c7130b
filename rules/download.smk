from dynaeval.downloads.datasets import SOURCES, marker
from dynaeval.layout import CHECKPOINTS
from dynaeval.protocol.sources import SOURCE_FOLDER
from dynaeval.workflow.downloads import download_job, every_download

for benchmark_name, split_name in sorted(
    {(one.benchmark, one.split) for one in plan.config.datasets if one.benchmark in SOURCES}
):

    rule:
        name:
            f"download_{benchmark_name}_{split_name}"
        output:
            marker(benchmark_name, split_name),
        log:
            f"results/logs/download/{benchmark_name}-{split_name}.log",
        localrule: True
        conda:
            workflow_environment
        params:
            job=lambda w, job=download_job("dataset", benchmark_name, split=split_name): job,
        shell:
            "job {params.job:q} {threads} {log:q}"


rule download_checkpoint:
    output:
        CHECKPOINTS / "{pin}.json",
    log:
        "results/logs/download/{pin}.log",
    localrule: True
    conda:
        workflow_environment
    params:
        job=lambda w: download_job("checkpoint", w.pin),
    shell:
        "job {params.job:q} {threads} {log:q}"


rule download_prompts:
    output:
        SOURCE_FOLDER / "{address}.txt",
    log:
        "results/logs/download/{address}.log",
    localrule: True
    conda:
        workflow_environment
    params:
        job=lambda w: download_job("source", w.address),
    shell:
        "job {params.job:q} {threads} {log:q}"


rule download:
    input:
        lambda w: list(dict.fromkeys(every_download(plan))),
    localrule: True
