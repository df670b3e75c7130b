from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"
include: "rules/download.smk"
include: "rules/items.smk"
include: "rules/audit.smk"
include: "rules/train.smk"
include: "rules/replies.smk"
include: "rules/aids.smk"
include: "rules/score.smk"
include: "rules/tables.smk"
include: "rules/reproduction.smk"
include: "rules/report.smk"


rule all:
    default_target: True
    input:
        "results/tables/main.csv",
        "results/tables/reproduction.csv",
        plan.baselines(),
        AID_TABLES,
        REPORT_FILES,
