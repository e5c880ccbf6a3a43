"""Feeds mutated inputs to a reader until one fails its cross-check or the time is up."""

import argparse
import faulthandler
import json
import random
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

from . import documents, folders, masks, values

# For each target: what makes a case from a random generator, and what checks it.
TARGETS = {
    "json": (documents.make_text, documents.check_text),
    "values": (values.make_values, values.check_values),
    "objects": (documents.make_objects, documents.check_objects),
    "folders": (folders.make_files, folders.check_files),
    "rle": (masks.make_rle, masks.check_rle),
    "polygons": (masks.make_polygons, masks.check_polygons),
}
HANG_SECONDS = 60


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--cases", type=int, default=0, help="go on until this many have run")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=tempfile.gettempdir(), help="for failing input")
    parser.add_argument("--replay", type=Path, help="check one saved input")
    arguments = parser.parse_args()
    make, check = TARGETS[arguments.target]
    faulthandler.enable()
    warnings.simplefilter("error")
    warnings.filterwarnings("ignore", category=DeprecationWarning, module="pycocotools|tests")
    if arguments.replay:
        print(check(json.loads(arguments.replay.read_text())))
        return

    saved = arguments.out / f"fuzz-{arguments.target}-{arguments.seed}.json"
    print(f"a failing input is left in {saved}", flush=True)
    rng, outcomes = random.Random(arguments.seed), Counter()
    deadline = time.monotonic() + arguments.seconds
    while time.monotonic() < deadline or outcomes.total() < arguments.cases:
        # Saved first, since a crash gives no chance afterwards.
        saved.write_text(text := json.dumps(make(rng)))
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
        outcomes[check(json.loads(text))] += 1
    faulthandler.cancel_dump_traceback_later()
    saved.unlink(missing_ok=True)
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main()
