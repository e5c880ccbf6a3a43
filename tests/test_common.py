"""Each registered geometry under each protocol that scores it, through every interface."""

import copy
import json
import random

import numpy as np
import pytest
from matplotlib.figure import Figure
from support import scenes
from support.batching import computed, fed, per_image
from support.docstrings import with_methods
from support.oracles import assert_same, assert_same_result, quietly

import detval
from detval.analysis.methods import Analyses
from detval.cli import main
from detval.geometry import GEOMETRIES
from detval.protocols import PROTOCOLS, scores

VARIANTS = {
    f"{geometry.name}-{protocol.name}": (geometry, protocol)
    for geometry in GEOMETRIES.values()
    for protocol in PROTOCOLS
    if scores(protocol, geometry.family, geometry.name)
}
ANALYSES = [method.__name__ for method in list(with_methods(Analyses))[1:]]
ARGUMENTS = {"at": [0.5], "ap": [0.6], "intervals": [20], "by": ["size"]}


class Case:
    def __init__(self, geometry, protocol):
        self.field = geometry.field
        self.options = {"iou_type": geometry.name, "protocol": protocol.name}
        self.gt, self.detections = scenes.scene_with(
            geometry.field, protocol.defaults.get("sigmas", [0.07] * 17)
        )
        self.protocol = protocol
        for at, image in enumerate(self.gt["images"] if "crowdIndex" in protocol.fields else ()):
            image["crowdIndex"] = at / 7
        if protocol.image_lists:
            scenes.federate(self.gt, random.Random(0))
            self.options |= {"use_ignore": True}
        self.result = self.score(self.detections)

    def score(self, detections, **options):
        return quietly(self.gt, detections, **self.options, **options)


@pytest.fixture(scope="module", params=VARIANTS)
def case(request):
    return Case(*VARIANTS[request.param])


def test_a_fair_model_scores_fairly_and_draws_no_warning(case):
    assert 0.15 < case.result.map < 0.95
    assert case.result.warnings == []


def test_the_objects_themselves_score_one_and_nothing_scores_zero(case):
    regular = [a for a in case.gt["annotations"][:-1] if a.get("num_keypoints", 1)]
    gt, best = case.gt | {"annotations": regular}, 0.995 if case.protocol.ap.trapezoid else 1
    detections = [record | {"score": 1.0} for record in regular]
    assert quietly(gt, detections, **case.options).map == pytest.approx(best)
    assert case.score([]).map == 0


@pytest.mark.usefixtures("eager_threads")
def test_files_loaded_inputs_and_threads_agree(case, write):
    files = write("gt.json", case.gt), write("dt.json", case.detections)
    loaded = detval.load_ground_truth(files[0]), detval.load_detections(files[1])
    for given in (files, loaded):
        assert_same_result(detval.evaluate(*given, threads=3, **case.options), case.result)


def test_the_command_agrees(case, write, capsys):
    files = write("gt.json", case.gt), write("dt.json", case.detections)
    flags = [
        f"--{key.replace('_', '-')}={value}".removesuffix("=True")
        for key, value in case.options.items()
    ]
    assert main(["eval", *map(str, files), "--json", *flags]) == 0
    assert json.loads(capsys.readouterr().out)["metrics"]["mAP"] == case.result.map
    assert main(["check", *map(str, files), *flags]) == 0


@pytest.mark.parametrize("has_file", [True, False])
def test_the_evaluator_agrees(case, has_file):
    predictions, targets = per_image(case.gt, case.detections)
    evaluator = fed(predictions, targets, case.gt if has_file else None, **case.options)
    assert_same(computed(copy.deepcopy(evaluator)).precision, case.result.precision)


def test_a_subset_is_what_its_images_score(case):
    images = case.result.image_ids[1::2]
    assert_same_result(case.result.subset(images), case.score(case.detections, image_ids=images))


def test_a_comparison_gives_the_difference(case):
    worse = case.score(case.detections[::2])
    [row, *_] = detval.compare(worse, case.result, 20).metrics.rows()
    assert row["difference"] == pytest.approx(case.result.map - worse.map)
    assert row["low"] < row["difference"] < row["high"]


@pytest.mark.parametrize("name", ANALYSES)
def test_an_analysis_does_not_depend_on_the_order_of_the_records(case, name):
    def answer(result):
        value = getattr(result, name)(*ARGUMENTS.get(name, ()))
        columns = value.table() if hasattr(value, "table") else value
        if isinstance(columns, dict):  # an index is a position among the records
            return [sorted(map(str, column)) for key, column in columns.items() if key != "index"]
        return np.ravel(columns).tolist()

    expected = answer(case.result)
    assert expected and answer(case.score(case.detections[::-1])) == expected


def test_the_analyses_count_what_map_counts(case):
    result, counts = case.result, case.result.at(None)
    assert counts.tp + counts.fn == result.per_class()["objects"].sum()
    assert counts.tp == result.matches()["fate"].count("hit")
    assert counts.tp == np.trace(result.confusion_matrix().matrix)
    assert (counts.fp, counts.fn) == tuple(result.per_image()[key].sum() for key in ("fp", "fn"))
    curves = [result.pr_curve(category).ap() for category in result.category_ids]
    assert np.mean(curves) == pytest.approx(result.ap50)


def test_an_explanation_leads_from_cocos_map_to_this_one(case):
    sigmas = {"sigmas": case.result.settings.sigmas} if case.field == "keypoints" else {}
    coco = quietly(case.gt, case.detections, **case.options | {"protocol": "coco"}, **sigmas)
    steps = case.result.explain().steps
    assert (steps["mAP"][0], steps["mAP"][-1]) == (coco.map, case.result.map)
    assert steps["change"].sum() == pytest.approx(case.result.map - coco.map)
    assert all(rule[0].isalpha() for rule in steps["rule"])


def test_the_report_shows_the_result(case):
    page = detval.report.render(case.result, worst=2)
    assert f"{case.result.map:.3f}" in page
    detval.plot.image(case.result, case.result.image_ids[0], ax=Figure().subplots())
