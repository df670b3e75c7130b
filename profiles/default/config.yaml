# The default scheduler takes minutes over thousands of small jobs.
scheduler: greedy
# One broken model does not stop the others.
keep-going: true
rerun-incomplete: true
# Snakemake's lock outlives `kill -9`. The workflow takes one of its own, which does not.
nolock: true
# The workflow tells Snakemake what is stale through the time of each job's file. See docs/architecture.md.
rerun-triggers: [mtime]
