import shlex
import sys
import time
from pathlib import Path

ROOT = Path(workflow.basedir)
sys.path.insert(0, str(ROOT / "scripts"))

from dynaeval.errors import UserError
from dynaeval.layout import EXPORTS, LOGS, REPLIES, SCORES
from dynaeval.workflow.launch import errors_since
from dynaeval.workflow.plan import Plan, any_of, job
from dynaeval.workflow.start import load_config, missing_paths

STARTED = time.time()

try:
    plan = Plan(load_config(config, workflow.overwrite_configfiles))
    missing_paths(plan.config).raise_any()
except UserError as error:
    print(f"error: {error}", file=sys.stderr)
    sys.exit(2)

# Rules call `job`. It is defined here, outside their params, so that a moved checkout reruns nothing.
shell.prefix(
    "set -euo pipefail; job() {{ "
    f'"${{{{JOB_PYTHON:-{sys.executable}}}}}" {shlex.quote(str(ROOT/ "scripts/job.py"))} "$@"'
    "; }}; "
)


wildcard_constraints:
    model=any_of(plan.entries),
    dataset=any_of(plan.datasets),
    judge=any_of(plan.judges),
    shard=r"\d+",


onerror:
    print(errors_since(STARTED, LOGS), file=sys.stderr)


def workflow_environment(wildcards):
    """Most rules run where Snakemake does, which has all that they need."""
    return None


def environment_of(entry):
    if getattr(entry, "python", None) or not getattr(entry, "environment", ""):
        return None
    return str(ROOT / "envs" / f"{entry.environment}.yaml")


def python_of(entry):
    """The interpreter that the model names, or conda's; empty for Snakemake's own."""
    uses_conda = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
    return str(getattr(entry, "python", None) or ("python" if uses_conda and environment_of(entry) else ""))


def threads_of(entry):
    return getattr(entry, "threads", None) or (workflow.cores if hasattr(entry, "dtype") else 1)
