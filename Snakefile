from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"
include: "rules/download.smk"
include: "rules/items.smk"
include: "rules/train.smk"
include: "rules/replies.smk"
include: "rules/score.smk"
include: "rules/tables.smk"


rule all:
    default_target: True
    input:
        "results/tables/main.csv",
