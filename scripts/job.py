"""Runs one stage for a rule: job.py JOB_FILE THREADS LOG

The package lies beside this file, so any interpreter that has its dependencies can run it.
"""

import sys

from dynaeval.workflow.launch import launch

if __name__ == "__main__":
    sys.exit(launch(*sys.argv[1:]))
