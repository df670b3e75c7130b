from dynaeval.models.change_detector import TRAINED
from dynaeval.workflow.plan import local_files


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
        job=lambda w: job("train", local_files(plan.models[w.model]), model=plan.models[w.model]),
        python=lambda w: python_of(plan.models[w.model]),
    shell:
        MODEL_JOB
