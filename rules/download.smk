from functools import partial

from dynaeval.benchmarks.common.download import MARKER
from dynaeval.storage.layout import DATA
from dynaeval.benchmarks.common.source_files import SOURCE_FOLDER
from dynaeval.workflow.downloads import download_job, every_download


use rule local as download_dataset with:
    input:
        unpack(driver.inputs(partial(download_job, "dataset"))),
    output:
        DATA / "{folder}" / MARKER,
    log:
        "<results>/logs/download/data/{folder}.log",


use rule local as download_checkpoint with:
    input:
        unpack(driver.inputs(partial(download_job, "checkpoint"))),
    output:
        "<results>/checkpoints/{pin}.json",
    log:
        "<results>/logs/download/{pin}.log",


use rule local as download_prompts with:
    input:
        unpack(driver.inputs(partial(download_job, "source"))),
    output:
        SOURCE_FOLDER / "{address}.txt",
    log:
        "<results>/logs/download/{address}.log",


rule download:
    input:
        lambda w: every_download(plan.config),
