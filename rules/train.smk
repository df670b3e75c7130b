from dynaeval.models.change_detector import TRAINED
from dynaeval.workflow.plan import local_files


def train_job(wildcards):
    model = plan.models[wildcards.model]
    return job("train", local_files(model), model=model, split=plan.datasets[model.train].split)


rule train:
    input:
        data=lambda w: f"results/items/{plan.models[w.model].train}",
        encoder=lambda w: plan.models[w.model].encoder_needs(),
    output:
        TRAINED / "{model}.safetensors",
    log:
        "results/logs/train/{model}.log",
    conda:
        workflow_environment
    threads: lambda w: threads_of(plan.models[w.model])
    resources:
        **resources_of(lambda w: plan.models[w.model]),
    params:
        job=train_job,
        python=lambda w: python_of(plan.models[w.model]),
    shell:
        MODEL_JOB
