import json

from dynaeval.downloads.datasets import SOURCES, marker
from dynaeval.layout import CHECKPOINTS
from dynaeval.models.base import Model
from dynaeval.protocol.sources import SOURCE_FOLDER


def download_job(what, name, **more):
    """With no version of our code: an edit must not call for a network, or move a branch's pin."""
    return json.dumps({"stage": "download", "what": what, "name": name, **more, "stale_unless": {}})


def every_download(wildcards):
    for entry, dataset in plan.config.runs():
        yield from (*dataset.needs(), *plan.config.release_files(dataset))
        judges = plan.config.judges if dataset.has_written_answers else []
        for model in (entry, *plan.helpers(entry.name), *judges):
            if isinstance(model, Model):
                yield from (one.pin for one in model.checkpoints() if not one.is_local)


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
        lambda w: list(dict.fromkeys(every_download(w))),
    localrule: True
