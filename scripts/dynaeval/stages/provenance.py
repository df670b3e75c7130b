"""Write provenance.json."""

from dynaeval.config import Config
from dynaeval.files import write_json
from dynaeval.layout import RESULTS
from dynaeval.report.provenance import provenance
from dynaeval.workflow.plan import Plan


def run(config: Config) -> None:
    write_json(RESULTS / "provenance.json", provenance(config, Plan(config).helpers))
