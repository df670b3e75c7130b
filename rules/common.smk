import sys
import time
from pathlib import Path

ROOT = Path(workflow.basedir)
sys.path.insert(0, str(ROOT / "scripts"))

from dynaeval.errors import UserError
from dynaeval.layout import EXPORTS, LOGS, REPLIES, SCORES
from dynaeval.workflow.environments import conda_file, interpreter
from dynaeval.workflow.failures import cancel_report, report_at_exit, stop_on_user_error, without_commands
from dynaeval.workflow.launch import shell_prefix
from dynaeval.workflow.plan import Plan, any_of, job
from dynaeval.workflow.resources import ModelResources, as_segmenter_of, is_light
from dynaeval.workflow.runs import is_superseded, mark_stale_folders, take_folder
from dynaeval.workflow.start import load_config, missing_paths

STARTED = time.time()

with stop_on_user_error():
    if workflow.remote_exec and is_superseded():
        raise UserError("a later run has taken over this job")
    plan = Plan(load_config(config, workflow.overwrite_configfiles))
    missing_paths(plan).raise_any()

# Rules call `job`. It is defined here, outside their params, so that a moved checkout reruns nothing.
shell.prefix(shell_prefix(ROOT / "scripts/job.py"))
logger.addFilter(without_commands)

# A rule that runs a model takes its threads, resources and command from these; `infer` shows how.
model_resources = ModelResources(workflow, [*plan.config.models, *plan.config.judges])
model_resources.set_limits()
threads_of, resources_of = model_resources.threads, model_resources.of
MODEL_JOB = "JOB_GPUS={resources.gpu} JOB_PYTHON={params.python:q} job {params.job:q} {threads} {log:q}"


wildcard_constraints:
    model=any_of(plan.entries),
    dataset=any_of(plan.datasets),
    judge=any_of(plan.judges),
    shard=r"\d+",


onstart:
    with stop_on_user_error():
        take_folder()
    report_at_exit(STARTED)
    mark_stale_folders(workflow)
    model_resources.start()


onsuccess:
    cancel_report()


def workflow_environment(wildcards):
    """Most rules run where Snakemake does, which has all that they need."""
    return None


def environment_of(entry):
    return conda_file(entry, ROOT / "envs")


def python_of(entry):
    return interpreter(entry, workflow.deployment_settings.deployment_method)


def segmenter_of(wildcards):
    return as_segmenter_of(plan.models[wildcards.model], plan.segmenters[wildcards.model])


def hint_maker_of(wildcards):
    """Its segmenter or its depth model, which run one after the other. With neither, it needs little."""
    maker = next(filter(None, plan.hint_makers(wildcards).values()), None)
    return maker and as_segmenter_of(plan.models[wildcards.model], maker)
