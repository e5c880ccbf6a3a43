"""What users pickled with each release still opens. The metric's sample is among the clients."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
from support.batching import computed

import detval

RELEASES = sorted((Path(__file__).parents[1] / "stored").iterdir())
MAP = pytest.approx(0.4099, abs=5e-5)

each_release = pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)


@each_release
def test_an_evaluator_goes_on(folder):
    evaluator = pickle.loads((folder / "evaluator.pickle").read_bytes())
    before = computed(evaluator)
    assert before.map == MAP
    fresh = detval.Evaluator(box_format=before.settings.box_format)
    image = {"image_id": "new", "boxes": [[0, 0, 9, 9]], "labels": [1], "scores": [1]}
    evaluator.update([image], [image])
    assert computed(fresh.merge(evaluator)).image_count == before.image_count + 1


@each_release
def test_the_drop_ins_arrays_summarise(folder):
    run = detval.compat.COCOeval(iouType="bbox")
    run.eval = pickle.loads(gzip.decompress((folder / "eval.pickle.gz").read_bytes()))
    run.params = run.eval["params"]
    run.summarize()
    assert run.stats[0] == MAP


@each_release
def test_evaluators_of_every_geometry_and_protocol_give_the_same_numbers(folder):
    """Each was pickled beside its summary."""
    stored = pickle.loads(gzip.decompress((folder / "evaluators.pickle.gz").read_bytes()))
    for name, (evaluator, summary) in stored.items():
        for opened in (evaluator, pickle.loads(pickle.dumps(evaluator))):
            np.testing.assert_equal(computed(opened).to_dict(), summary, name)
