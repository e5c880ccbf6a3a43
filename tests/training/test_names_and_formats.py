"""Class names, labels as text, and a box format for each side."""

import pickle

import numpy as np
import pytest
from support.batching import changed, computed, corners, fed, per_image
from support.scenes import detector_scene

import detval

GT, DETECTIONS = detector_scene(0, images=30)
PREDICTIONS, TARGETS = per_image(GT, DETECTIONS)

NAMES = {1: "cat", 2: "dog", 3: "eel"}
GT = GT | {"categories": [{"id": label, "name": name} for label, name in NAMES.items()]}
EXPECTED = computed(fed(PREDICTIONS, TARGETS, GT)).to_dict(per_class=True)
IMAGE = {"boxes": [[0, 0, 40, 30]], "labels": [0], "scores": [0.9]}


def worded(images, container=list):
    return changed(images, labels=lambda labels: container([NAMES[n] for n in labels]))


def assert_expected(evaluator):
    result = computed(evaluator)
    np.testing.assert_equal(result.to_dict(per_class=True), EXPECTED)
    assert result.warnings == []


@pytest.mark.parametrize("container", [list, np.array, lambda names: np.array(names, "S")])
def test_text_on_either_side(container):
    predictions, targets = worded(PREDICTIONS, container), worded(TARGETS, container)
    assert_expected(fed(predictions, targets))
    assert_expected(fed(predictions, None, GT))
    for sides in ((predictions, TARGETS), (PREDICTIONS, targets), (PREDICTIONS, TARGETS)):
        assert_expected(fed(*sides, names=NAMES))


def test_names_from_a_list_or_a_file(tmp_path):
    (path := tmp_path / "data.yaml").write_text("names: [cat, dog, eel]")
    sides = [changed(side, labels=lambda labels: labels - 1) for side in (PREDICTIONS, TARGETS)]
    for names in (list(NAMES.values()), path, {"0": "cat", "1": "dog", "2": "eel"}):
        assert_expected(fed(*sides, names=names))
        assert_expected(fed(*sides, GT, names=names))


def test_a_label_map_sees_the_labels_as_they_came():
    predictions = changed(worded(PREDICTIONS), labels=lambda ls: [f"{n}s" for n in ls])
    label_map = {f"{name}s": name for name in NAMES.values()}
    for gt in (None, GT):
        assert_expected(fed(predictions, TARGETS, gt, names=NAMES, label_map=label_map))


def test_digits_are_a_name_before_they_are_an_id():
    gt = GT | {"categories": [{"id": label, "name": str(label - 1)} for label in NAMES]}
    predictions = changed(PREDICTIONS, labels=lambda labels: [str(n - 1) for n in labels])
    assert computed(fed(predictions, None, gt)).map == EXPECTED["mAP"]


@pytest.mark.parametrize("names", [None, NAMES])
def test_names_survive_pickling_and_merging(names):
    sides = worded(PREDICTIONS), worded(TARGETS)
    parts = [fed(*(side[at::2] for side in sides), names=names) for at in (0, 1)]
    first, second = pickle.loads(pickle.dumps(parts))
    assert_expected(first.merge(second))


@pytest.mark.parametrize("names", [None, NAMES])
def test_names_and_formats_survive_the_exchange_of_ranks(names):
    sides = worded(PREDICTIONS), changed(worded(TARGETS), boxes=corners)
    options = {"names": names, "target_box_format": "xyxy"}
    ranks = [fed(*(side[at::2] for side in sides), **options) for at in (0, 1)] + [
        fed([], **options)
    ]
    sent = pickle.dumps([((rank._setup, rank._collection.packed()), None) for rank in ranks])
    assert_expected(ranks[2]._with_other_ranks(None, lambda _: pickle.loads(sent)))


def test_text_labels_beside_lists_of_numbers_are_refused():
    target = IMAGE | {"labels": ["cat"], "neg_category_ids": [2], "not_exhaustive_category_ids": []}
    with pytest.raises(detval.InputError, match="pass names"):
        fed([target], [target], protocol="lvis")


@pytest.mark.parametrize("option", [{"names": ["cat"]}, {"target_box_format": "xyxy"}])
def test_unlike_evaluators_do_not_merge(option):
    with pytest.raises(detval.InputError, match=f"differ in {next(iter(option))}"):
        fed([]).merge(fed([], **option))


@pytest.mark.parametrize(
    ("predicted", "wanted", "names", "words"),
    [
        (["cat"], [0], None, "pass names"),
        ([0], ["cat"], None, "pass names"),
        (["cow"], [0], ["cat"], "'cow', which is not the name"),
        (["cat"], [0], ["cat", "cat"], "exactly one"),
        ([1], [1], ["cat"], "counts from 0"),
        (["cat", 1], [0], None, "all numbers or all names"),
        (["cat", "cat"], ["cat"], None, "goes with 2 labels"),
    ],
)
def test_refused_labels(predicted, wanted, names, words):
    with pytest.raises(detval.InputError, match=words):
        fed([IMAGE | {"labels": predicted}], [IMAGE | {"labels": wanted}], names=names)


def test_text_and_numbers_that_meet_only_in_the_end_are_refused():
    evaluator = fed([IMAGE | {"labels": ["cat"]}, {}], [{}, IMAGE], batch=1)
    with pytest.raises(detval.InputError, match="pass names"):
        evaluator.compute()


def test_names_that_the_file_lacks_are_refused_at_once():
    with pytest.raises(detval.InputError, match="none of the names"):
        fed([], None, GT, names=["cow"])


def test_per_class_keys_do_not_collide():
    result = computed(fed([IMAGE], [IMAGE], names=["cat", "cat", "cat_0"]))
    values = result.to_dict("val/", per_class=True)
    keys = [key for key in values if key.startswith("val/AP/")]
    assert keys == ["val/AP/cat_0_0", "val/AP/cat_1", "val/AP/cat_0"]
    np.testing.assert_allclose([values[key] for key in keys], [1, np.nan, np.nan])
    assert len(result.to_dict()) == 12


def test_a_format_for_each_side():
    targets = changed(TARGETS, boxes=corners)
    assert_expected(fed(PREDICTIONS, targets, names=NAMES, target_box_format="xyxy"))
    scaled = [t | {"boxes": t["boxes"] / 512, "orig_size": [512, 512]} for t in targets]
    assert_expected(fed(PREDICTIONS, scaled, names=NAMES, target_box_format="xyxy-normalised"))


def test_a_format_for_each_table():
    pandas = pytest.importorskip("pandas")
    row = {"image_id": [1], "label": ["cat"]}
    predictions = pandas.DataFrame(row | {"bbox": [[10, 10, 30, 30]], "score": [0.9]})
    targets = pandas.DataFrame(row | {"bbox": [[20, 20, 20, 20]]})
    evaluator = detval.Evaluator(box_format="xyxy", target_box_format="cxcywh", names=["cat"])
    evaluator.update(predictions, targets)
    assert computed(evaluator).to_dict(per_class=True)["AP/cat"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("write", "stated", "words"),
    [(corners, "cxcywh", "pass target_box_format='xyxy'"), (np.array, "xyxy", "check target_box_")],
)
def test_warnings_name_the_targets_option(write, stated, words):
    result = computed(fed(PREDICTIONS, changed(TARGETS, boxes=write), target_box_format=stated))
    assert words in result.warnings[0]
