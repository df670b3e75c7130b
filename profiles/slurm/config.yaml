# GPUs, memory and time follow from each model's config. See docs/cluster.md for your site's settings.
executor: slurm
jobs: 100
# Each further try asks for more memory and time, and goes on from the cache.
retries: 2
# Slurm itself starts a job again after pre-emption or a node's failure.
slurm-requeue: true
# A shared file system may show a node's files to the login node only after a while.
latency-wait: 60
# So that `--resources runtime=N` caps each job, and not the sum of all.
set-resource-scopes: [runtime=local]
