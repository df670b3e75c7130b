"""What the rules run: each module has a `run`, called by scripts/job.py."""
