"""Each fuzzing target runs, meets inputs of both kinds, and keeps an input that fails."""

import json

import pytest
from support.processes import TESTS, run_python


@pytest.mark.parametrize("target", ["json", "values", "objects", "folders", "rle", "polygons"])
def test_target(target, tmp_path):
    arguments = [target, "--seconds", 0, "--cases", 150, "--out", tmp_path]
    done = run_python("-m", "tests.fuzz", *arguments, cwd=TESTS.parent, text=True)
    assert done.returncode == 0, done.stderr
    outcomes = json.loads(done.stdout.splitlines()[-1])
    assert min(outcomes["scored"], outcomes["refused"]) >= 5
    assert not list(tmp_path.iterdir())


def test_the_input_survives_a_sudden_end(tmp_path):
    script = (
        "import os, detval, runpy; detval.evaluate = lambda *_, **__: os._exit(9);"
        "runpy.run_module('tests.fuzz', run_name='__main__')"
    )
    assert run_python("-c", script, "rle", "--out", tmp_path, cwd=TESTS.parent).returncode == 9
    (saved,) = tmp_path.iterdir()
    replay = run_python("-m", "tests.fuzz", "rle", "--replay", saved, cwd=TESTS.parent, text=True)
    assert replay.stdout.strip() in ("scored", "refused")
