from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"
include: "rules/download.smk"
include: "rules/items.smk"
include: "rules/replies.smk"
include: "rules/scores.smk"
include: "rules/report.smk"


rule all:
    default_target: True
    input:
        "<results>/tables/main.csv",
        "<results>/tables/reproduction.csv",
        [f"<results>/tables/{name}.csv" for name in plan.aid_tables()],
        "<results>/report.html",
        "<results>/figures",
        "<results>/provenance.json",
        [f"<results>/audit/{name}.csv" for name in plan.used_datasets],


driver.keep_light_rules_local()
