"""detval.metrics against scikit-learn and against examples worked by hand."""

import json
import math
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve
from support.oracles import refusal

from detval import metrics

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

_SCORES = st.sampled_from([0.0, -0.0, 0.25, 0.5, 1.0]) | st.floats(0, 1)
_CASES = st.lists(st.tuples(st.booleans(), _SCORES), min_size=1, max_size=30)
RANKING = [1, 1, 0, 0, 0, 1, 1, 0, 0, 1]


def _oracle(function, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return function(*arguments, **options)


def test_ten_people():
    people = np.arange(1, 11)
    counts = metrics.confusion(np.isin(people, [1, 3, 5]), np.isin(people, [1, 3, 6]))
    assert (counts.tp, counts.fp, counts.fn, counts.tn) == (2, 1, 1, 6)
    assert (counts.accuracy, counts.precision, counts.recall, counts.f1) == (0.8, *[2 / 3] * 3)
    assert type(counts.tp) is int and type(counts.f1) is float


@settings(max_examples=40)
@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 1)), min_size=1, max_size=12))
def test_confusion_equals_scikit_learn(pairs):
    truth, said = zip(*pairs, strict=True)
    counts = metrics.confusion(truth, said)
    expected = sk.confusion_matrix(truth, said, labels=[0, 1]).ravel().tolist()
    assert [counts.tn, counts.fp, counts.fn, counts.tp] == expected
    assert counts.accuracy == sk.accuracy_score(truth, said)
    for beta, own in ((1, counts.f1), (2, counts.fbeta(2))):
        rates = sk.precision_recall_fscore_support(
            truth, said, beta=beta, average="binary", zero_division=np.nan
        )
        assert_allclose([counts.precision, counts.recall, own], rates[:3])


@settings(max_examples=25)
@given(
    st.sampled_from([[7, -1, 30, 2], ["cat", "dog", "ant"]]).flatmap(
        lambda names: st.lists(st.tuples(*[st.sampled_from(names)] * 2), min_size=1)
    )
)
def test_confusion_matrix_equals_scikit_learn(pairs):
    truth, said = zip(*pairs, strict=True)
    counted = metrics.confusion_matrix(truth, said)
    assert counted.labels == sorted({*truth, *said})
    assert_array_equal(counted.matrix, _oracle(sk.confusion_matrix, truth, said))
    assert counted.accuracy == sk.accuracy_score(truth, said)
    own = counted.per_class()
    expected = sk.multilabel_confusion_matrix(truth, said).reshape(-1, 4).T
    assert_array_equal([own.tn, own.fp, own.fn, own.tp], expected)


def test_confusion_matrix_in_a_given_order():
    counted = metrics.confusion_matrix(["a", "b"], ["b", "b"], labels=["c", "b", "a"])
    assert counted.matrix.tolist() == [[0, 0, 0], [0, 1, 0], [0, 1, 0]]


@settings(max_examples=60)
@given(_CASES)
def test_roc_equals_scikit_learn(cases):
    truth, scores = zip(*cases, strict=True)
    curve = metrics.roc(truth, scores)
    fpr, tpr, thresholds = _oracle(sk.roc_curve, truth, scores, drop_intermediate=False)
    assert_array_equal([curve.fpr, curve.tpr, curve.thresholds], [fpr, tpr, thresholds])
    assert_allclose(curve.auc, sk.roc_auc_score(truth, scores) if len(set(truth)) > 1 else np.nan)
    for cut in (0.25, 0.3, 2, math.inf, -math.inf):
        assert vars(curve.at(cut)) == vars(metrics.confusion(truth, np.array(scores) >= cut))


def test_the_worked_ranking():
    curve = metrics.pr_curve(RANKING, np.arange(10, 0, -1), positives=5)
    assert (curve.precision[2], curve.recall[2]) == (2 / 3, 0.4)
    assert_allclose(curve.envelope, [1, 1, 2 / 3, *[4 / 7] * 4, 0.5, 0.5, 0.5])
    assert curve.ap("11-point") == pytest.approx(58 / 77)
    assert curve.ap("101-point") == pytest.approx((41 + 40 * 4 / 7 + 20 / 2) / 101)
    assert curve.ap("all-point") == curve.ap() == pytest.approx(51 / 70)


@settings(max_examples=60)
@given(_CASES.filter(lambda cases: any(hit for hit, _ in cases)), st.integers(0, 3))
def test_pr_curve_equals_scikit_learn(cases, unfound):
    hits, scores = zip(*cases, strict=True)
    precision, recall, cuts = sk.precision_recall_curve(hits, scores)
    curve = metrics.pr_curve(hits, scores)
    assert_array_equal(curve.scores, cuts[::-1])
    assert_array_equal([curve.precision, curve.recall], [precision[-2::-1], recall[-2::-1]])

    curve = metrics.pr_curve(hits, scores, sum(hits) + unfound)

    def best_from(least_recall):
        return curve.precision.max(initial=0, where=curve.recall >= least_recall)

    for points in (11, 101):
        expected = np.mean([best_from(step) for step in np.linspace(0, 1, points)])
        assert curve.ap(f"{points}-point") == pytest.approx(expected)
    assert curve.ap() == pytest.approx(np.diff(curve.recall, prepend=0) @ curve.envelope)


def test_ties_are_one_point_unless_they_are_split():
    assert metrics.pr_curve([1, 0], [0.5, 0.5]).ap() == 0.5
    assert metrics.pr_curve([0, 1], [0.5, 0.5]).ap() == 0.5
    assert metrics.pr_curve([1, 0], [0.5, 0.5], split_ties=True).ap() == 1
    split = metrics.pr_curve([1, 0, 1], [0.1, 0.5, 0.5], split_ties=True)
    assert split.precision.tolist() == [0, 1 / 2, 2 / 3]


def test_calibration_equals_scikit_learn():
    random = np.random.default_rng(0)
    scores = np.append(random.random(300) ** 4 * 0.8, [0, 0.5, 1])
    hits = random.random(len(scores)) < scores
    bins = metrics.calibration(hits, scores)
    precision, confidence = calibration_curve(hits, scores, n_bins=10, strategy="uniform")
    used = bins.counts > 0
    assert not used.all() and np.isnan(bins.precision[~used]).all()
    assert_allclose([bins.precision[used], bins.confidence[used]], [precision, confidence])
    gaps = abs(precision - confidence)
    assert (bins.ece, bins.mce) == pytest.approx(
        (np.average(gaps, weights=bins.counts[used]), max(gaps))
    )


def test_empty_input_is_undefined():
    counts, curve = metrics.confusion([], []), metrics.pr_curve([], [])
    others = metrics.roc([], []), metrics.calibration([], []), metrics.confusion_matrix([], [])
    assert (counts.tp, counts.fp, counts.fn, counts.tn) == (0, 0, 0, 0)
    values = [counts.accuracy, counts.precision, counts.recall, counts.f1, curve.ap()]
    assert np.isnan([*values, others[0].auc, others[1].ece, others[2].accuracy]).all()
    assert metrics.pr_curve([], [], positives=3).ap("11-point") == 0
    assert math.isnan(metrics.pr_curve([0, 0], [1, 2]).ap())
    for answer in (counts, curve, *others):
        assert "null" in json.dumps(answer.to_dict(), allow_nan=False)
        assert "n/a" in str(answer) and "n/a" in repr(answer) and "n/a" in answer._repr_html_()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: metrics.confusion([1, 0], [1]), ["y_true has 2", "y_pred has 1"]),
        (lambda: metrics.confusion([1, 0], [1, 0.7]), ["y_pred[1]", "0.7"]),
        (lambda: metrics.confusion(["ill"], [1]), ["y_true[0]", "'ill'"]),
        (lambda: metrics.confusion([1, None], [1, 1]), ["y_true[1]", "None"]),
        (lambda: metrics.confusion([[1]], [[1]]), ["one dimension"]),
        (lambda: metrics.confusion([1, [1]], [1, 1]), ["y_true", "array"]),
        (lambda: metrics.roc([1, -1], [1, 2]), ["y_true[1]", "-1"]),
        (lambda: metrics.roc([1, 0], [1, math.nan]), ["scores[1]", "finite"]),
        (lambda: metrics.pr_curve([1, 1], [1, 2], 1), ["positives is 1", "2"]),
        (lambda: metrics.pr_curve([1], [1], 1.5), ["positives", "whole number"]),
        (lambda: metrics.pr_curve([1], [1]).ap("coco"), ["11-point", "'coco'"]),
        (lambda: metrics.confusion_matrix([1], [0.3]), ["y_pred[0]", "not a score"]),
        (lambda: metrics.confusion_matrix([1], ["1"]), ["text", "number"]),
        (lambda: metrics.confusion_matrix([1], [2], [1]), ["labels lacks 2"]),
        (lambda: metrics.confusion_matrix([1], [1], [1, 1]), ["distinct"]),
        (lambda: metrics.confusion_matrix(["a", math.nan], ["a", "a"]), ["y_true[1]", "nan"]),
        (lambda: metrics.confusion_matrix([1, "a"], ["1", "a"]), ["y_true mixes"]),
        (lambda: metrics.confusion_matrix([1], [1], [1, {}]), ["labels[1]"]),
        (lambda: metrics.roc(np.ma.array([1, 0], mask=[0, 1]), [1, 2]), ["y_true", "masked"]),
        (lambda: metrics.roc([1, 0], [10**400, 1]), ["scores", "huge"]),
        (lambda: metrics.calibration([1], [87]), ["from 0 to 1", "87"]),
        (lambda: metrics.calibration([1], [1], 0), ["bins"]),
    ],
)
def test_bad_input(call, words):
    with refusal(*words):
        call()


def test_a_matrix_keeps_its_unused_labels_in_json():
    assert metrics.confusion_matrix([1], [1], [2, 1]).to_dict()["labels"] == [2, 1]
