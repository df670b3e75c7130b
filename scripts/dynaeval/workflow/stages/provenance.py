"""Write provenance.json."""

from dynaeval.config import Config
from dynaeval.report.provenance import provenance
from dynaeval.storage.files import write_json
from dynaeval.storage.layout import results_path


def run(config: Config) -> None:
    write_json(results_path("provenance.json"), provenance(config))
