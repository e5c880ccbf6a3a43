"""python -m detval.compat, and what `install` replaces."""

import os
import subprocess
import sys

import pytest
from support.layouts import put

from detval.compat.installation import PACKAGES

SCRIPT = """
import multiprocessing, subprocess, sys

def owner():
    import lvis, pycocotools.coco
    return lvis.LVIS.__module__[:6], pycocotools.coco.COCO.__module__[:6]

if __name__ == "__main__":
    import neighbour
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(sys.argv[1:], owner(), pool.apply(owner), flush=True)
    subprocess.run([sys.executable, "-c", "import sys; print('numpy' in sys.modules, sys.seen)"])
    sys.exit(3)
"""


def python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


@pytest.mark.parametrize("way", [["code/train.py"], ["-m", "train"], ["--", "code/train.py"]])
def test_a_program_and_its_workers_get_the_stand_ins(way, tmp_path):
    put(tmp_path / "code/train.py", SCRIPT)
    put(tmp_path / "code/neighbour.py", "")
    put(tmp_path / "site/sitecustomize.py", "import sys; sys.seen = 'own'")
    paths = [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]
    options = {"cwd": tmp_path / "code" if "-m" in way else tmp_path}
    options["env"] = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}
    arguments = ["-h", "--keep", "x", "--", "-m", "y"]
    run = python("-m", "detval.compat", *way, *arguments, **options)
    assert run.stdout == f"{arguments} {('detval',) * 2} {('detval',) * 2}\nFalse own\n"
    assert (run.returncode, run.stderr) == (3, f"detval stands in for {', '.join(PACKAGES)}\n")


@pytest.mark.parametrize("flag", [["--keep", "pycocotools"], ["--keep=pycocotools"]])
def test_a_package_may_be_kept(flag, tmp_path):
    script = put(tmp_path / "a.py", "import pycocotools.coco as c; print(c.COCO.__module__)")
    run = python("-m", "detval.compat", *flag, script)
    assert run.stdout == "pycocotools.coco\n" and "pycocotools" not in run.stderr


@pytest.mark.parametrize("arguments", [[], ["absent.py"], ["-m"], ["--keep", "numpy", "a.py"]])
def test_a_wrong_command_line(arguments):
    run = python("-m", "detval.compat", *arguments)
    assert run.returncode == 2 and "usage:" in run.stderr


def test_names_versions_and_what_is_lacking(tmp_path):
    code = """
import importlib.metadata as metadata, pytest, sys, detval.compat
detval.compat.install()
import faster_coco_eval, lvis, pycocotools._mask, xtcocotools.cocoeval
faster_coco_eval.init_as_pycocotools()
assert __import__("pycocotools.coco").coco.COCO is detval.compat.COCO
assert metadata.version("faster_coco_eval") == faster_coco_eval.__version__ == "1.8.1"
assert faster_coco_eval.core.mask.segmToRle([[0, 0, 4, 0, 4, 3]], 9, 5)["size"] == [5, 9]
for line, error in [
    ("from lvis import LVISVis", ImportError),
    ("import faster_coco_eval.extra", ImportError),
    ("lvis.LVISVis", AttributeError),
    ("faster_coco_eval.COCOeval_faster().extended_metrics", AttributeError),
    ("faster_coco_eval.COCOeval_faster(extra_calc=True)", NotImplementedError),
    ("__import__('xtcocotools.coco').coco.COCO(test_index=[1])", NotImplementedError),
    ("faster_coco_eval.COCOeval_faster().params.useSegm = 0", NotImplementedError),
    ("e = lvis.LVISEval('gt.json', []); e.eval_imgs = []; e.run()", NotImplementedError),
]:
    with pytest.raises(error, match="detval's stand-in"):
        exec(line)
with pytest.raises(RuntimeError, match="lvis already"):
    detval.compat.install(keep="lvis")
"""
    put(tmp_path / "gt.json", '{"images": [], "categories": [], "annotations": []}')
    assert python("-c", code, cwd=tmp_path).stderr == ""


def test_a_package_that_is_imported_already_is_kept_and_cannot_undo_the_rest(tmp_path):
    text = "import sys\ndef init_as_pycocotools():\n    sys.modules['pycocotools.coco'] = sys"
    put(tmp_path / "faster_coco_eval.py", text)
    code = """
from faster_coco_eval import init_as_pycocotools
import detval.compat
assert "faster-coco-eval" not in detval.compat.install()
init_as_pycocotools()
from pycocotools.coco import COCO
"""
    run = python("-c", code, cwd=tmp_path)
    assert run.returncode == 0 and "faster-coco-eval is already imported" in run.stderr
