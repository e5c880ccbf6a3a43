"""try_installed.py EXAMPLES: runs an installed `detval` command on the COCO and YOLO samples."""

import json
import math
import subprocess
import sys
import sysconfig
from pathlib import Path

COMMAND = Path(sysconfig.get_path("scripts"), "detval")
EXPECTED_MAP = {
    ("gt.json", "detections.json"): 0.48592579268248687,
    ("yolo/data.yaml", "yolo/predict/labels"): 0.5188107024988213,
}

for inputs, expected in EXPECTED_MAP.items():
    command = [COMMAND, "eval", *inputs, "--json"]
    run = subprocess.run(command, cwd=sys.argv[1], capture_output=True, text=True, check=False)
    # Python would warn there if a kernel turned the GIL back on.
    assert (run.returncode, run.stderr) == (0, ""), run.stderr
    found = json.loads(run.stdout)["metrics"]["mAP"]
    assert math.isclose(found, expected, abs_tol=1e-12), (inputs, found)
    print(f"{' '.join(inputs)}: mAP {found:.4f}")
