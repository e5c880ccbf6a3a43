"""Runs one job on one case, and prints the measurement as its last line."""

import json
import sys

from benchmarks.jobs import load_job
from benchmarks.measurement import Case, Unsupported

if __name__ == "__main__":
    job, case = sys.argv[1:]
    try:
        reply = vars(load_job(job).measure(Case(**json.loads(case))))
    except Unsupported as reason:
        reply = {"skipped": str(reason)}
    print(f"\n{json.dumps(reply)}")
