import io
import itertools
import xml.etree.ElementTree as ET

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image
from support.picture_cases import (
    BASELINE,
    DETECTIONS,
    GT,
    HOSTILE_NAMES,
    hostile_scene,
    odd_results,
    quietly,
    with_classes,
)
from support.processes import output_of

import detval
from detval import plot
from detval.plot.simplify import condensed, envelope_corners

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
matplotlib.use("agg")

BY_CLASS = ["pr_by_class", "confusion_matrix", "per_class_ap", "comparison"]
ODD = odd_results()


@pytest.fixture(autouse=True)
def close_figures():
    pyplot.close("all")  # those that other files' examples left
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def result():
    return detval.evaluate(GT, DETECTIONS)


def draw(name, result, **options):
    if name == "comparison":
        return plot.comparison(detval.compare(result, result, 3), per_class=True, **options)
    if name == "image":
        return plot.image(result, result.image_ids[0], **options)
    return getattr(plot, name)(result, **options)


def legend_of(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


@pytest.mark.parametrize("name", plot.__all__)
def test_a_plot_uses_the_given_axes_and_nothing_global(name, result):
    style, ax = dict(matplotlib.rcParams), Figure().subplots()
    assert draw(name, result, ax=ax) is ax
    assert ax.has_data()
    assert (pyplot.get_fignums(), dict(matplotlib.rcParams)) == ([], style)


def test_the_envelope_encloses_the_ap_above_the_raw_curve(result):
    curve = result.pr_curve("car")
    envelope, raw = plot.pr_curve(curve).lines
    recall, precision = envelope.get_data()
    assert envelope.get_drawstyle() == "steps-pre"
    assert np.diff(recall) @ precision[1:] == pytest.approx(curve.ap("all-point"))
    assert np.array_equal(raw.get_data(), (curve.recall, curve.precision))
    assert np.array_equal(plot.pr_curve(curve, kind="raw").lines[0].get_data(), raw.get_data())


def test_curves_by_threshold_and_by_class_carry_their_ap(result):
    ax = plot.pr_by_iou(result)
    assert np.array_equal([line.get_ydata() for line in ax.lines], result.mean_precision())
    assert legend_of(ax)[5] == f"IoU 0.75, AP {result.ap75:.3f}"
    assert legend_of(plot.pr_by_iou(result, "dog"))[0].endswith(f"{result.ap(0.5, 'dog'):.3f}")
    assert legend_of(plot.pr_by_class(result, ["dog", 1], 0.75)) == [
        f"{name}, AP {result.ap(0.75, name):.3f}" for name in ("dog", "person")
    ]


def test_of_many_curves_all_are_drawn_and_three_are_named():
    result = quietly(*with_classes(80))
    ax, ap = plot.pr_by_class(result), np.sort(result.per_class()["AP50"])
    assert len(ax.collections[0].get_paths()) == 80
    named = [entry.rpartition(" ")[2] for entry in legend_of(ax)[:3]]
    assert named == [f"{value:.3f}" for value in ap[[-1, 39, 0]]]


def test_the_cut_is_marked(result):
    best, strict = (result.thresholds(per_class=False, **g) for g in ({}, {"min_precision": 0.97}))
    for cut, expected in ((None, best.score), (0.3, 0.3), (strict, strict.score)):
        assert plot.score_curves(result, cut).lines[-1].get_xdata() == [expected] * 2


def test_roc_froc_and_reliability_draw_the_computed_points(result):
    roc, froc, bins = result.roc(), result.froc(), result.calibration()
    ax = plot.roc(roc)
    assert np.array_equal(ax.lines[0].get_data(), (roc.fpr, roc.tpr))
    assert legend_of(ax) == [f"AUC {roc.auc:.3f}"]
    x, y = plot.froc(froc).lines[0].get_data()
    assert np.array_equal(y, froc.recall)
    assert np.array_equal(x[froc.fp > 0], froc.fp_per_image[froc.fp > 0])
    points = plot.reliability(bins).lines[-1].get_data()
    assert np.array_equal(points, (bins.confidence, bins.precision))


def test_a_second_call_adds_to_the_axes(result):
    ax = plot.pr_curve({"_first": result}, kind="raw")
    plot.pr_curve({"$second$": result}, kind="raw", ax=ax)
    assert [entry.split(",")[0] for entry in legend_of(ax)] == ["_first", "$second$"]
    assert ax.lines[0].get_color() != ax.lines[1].get_color()


def test_bars_stand_beside_their_names(result):
    classes, ax = result.per_class(), plot.per_class_ap(result, "AP75")
    widths = [bar.get_width() for bar in ax.patches]
    assert widths == sorted(classes["AP75"], reverse=True)
    assert set(zip(row_names(ax), widths, strict=True)) == set(
        zip(classes["name"], classes["AP75"], strict=True)
    )
    errors = result.errors()
    ax = plot.errors(errors)
    assert [bar.get_width() for bar in ax.patches] == list(errors.costs.values())
    assert row_names(ax)[-1] == f"missed ({errors.counts['missed']})"


def test_intervals_stand_beside_their_names(result):
    comparison = detval.compare(detval.evaluate(GT, BASELINE), result, 50)
    for table, key in ((comparison.metrics, "metric"), (comparison.per_class, "name")):
        ax = plot.comparison(comparison, per_class=key == "name")
        segments = [segment for lines in ax.collections for segment in lines.get_segments()]
        drawn = {row_names(ax)[int(y)]: (low, high) for (low, y), (high, _) in segments}
        assert drawn == {row[key]: (row["low"], row["high"]) for row in table.rows()}


def test_the_matrix_shows_its_counts(result):
    matrix = result.confusion_matrix(0.5)
    shown = np.zeros_like(matrix.matrix)
    for text in plot.confusion_matrix(matrix).texts:
        shown[text.get_position()[::-1]] = int(text.get_text())
    assert np.array_equal(shown, matrix.matrix)


def test_a_large_matrix_keeps_the_largest_mix_up_and_every_case():
    truth, said = [*range(50), *[30] * 4, 5], [*range(50), *[40] * 4, 6]
    matrix = detval.metrics.confusion_matrix(truth, said, labels=range(90))
    grid = condensed(matrix, 2)
    assert grid.labels == ["30", "40", "(48 others)"]
    assert grid.counts.tolist() == [[1, 4, 0], [0, 1, 0], [0, 0, 49]]
    assert condensed(matrix, 60).labels == list(map(str, range(50)))


def test_a_curve_without_detections_has_no_corners():
    assert np.size(envelope_corners(detval.metrics.pr_curve([], [], 3))) == 0


@pytest.fixture(scope="module", params=[1, 80, 1203])
def sized(request):
    return quietly(*with_classes(request.param))


@pytest.mark.parametrize("name", BY_CLASS)
def test_names_neither_overlap_nor_leave_the_figure(name, sized):
    ax = draw(name, sized)
    FigureCanvasAgg(ax.figure).draw()
    names = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert not any(one.overlaps(other) for one, other in itertools.pairwise(names))
    whole, frame = ax.get_tightbbox(), ax.figure.bbox.padded(1)
    assert frame.contains(*whole.min)
    assert frame.contains(*whole.max)


@pytest.mark.parametrize("name", BY_CLASS)
def test_names_show_as_typed(name):
    content = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        draw(name, quietly(*hostile_scene())).figure.savefig(content, format="svg")
    texts = [text.text or "" for text in ET.fromstring(content.getvalue()).findall(".//{*}text")]
    for typed in HOSTILE_NAMES[1:]:
        assert any(text.startswith(typed) for text in texts)


@pytest.mark.parametrize("case", ["keypoints", "voc", "no detections", "no objects"])
def test_odd_results_are_drawn(case):
    result, figure = ODD[case], Figure(figsize=(16, 12), dpi=30)
    for name, ax in zip(plot.__all__, figure.subplots(3, 4).flat, strict=False):
        assert draw(name, result, ax=ax).get_title("left")
    FigureCanvasAgg(figure).draw()


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda result: plot.roc(result.froc()), r"pass result.roc\(\)"),
        (lambda result: plot.pr_curve(result, kind="smooth"), "envelope, raw, both"),
        (lambda result: plot.pr_by_iou(result, kind="raw"), "give a category"),
        (lambda result: plot.pr_by_class(result.pr_curve()), "must be a Result"),
        (lambda result: plot.pr_by_class(result, ["cat"]), "no category 'cat'"),
        (lambda result: plot.score_curves(result, result.thresholds()), "per_class=False"),
        (lambda result: plot.per_class_ap(result.per_image()), "columns name and AP"),
        (lambda result: plot.confusion_matrix(result, max_classes=0), "max_classes"),
        (lambda result: plot.comparison(result), "detval.compare"),
    ],
)
def test_a_wrong_argument_is_explained_and_leaves_no_figure(call, advice, result):
    with pytest.raises(detval.InputError, match=advice):
        call(result)
    assert pyplot.get_fignums() == []


def test_without_matplotlib_the_error_says_how_to_install_it():
    script = """
        sys.modules["matplotlib"] = None
        import detval
        try:
            detval.plot.roc(detval.metrics.roc([0, 1], [0.1, 0.9]))
        except ImportError as error:
            print(error)
    """
    [message] = output_of(script)
    assert 'pip install ".[plot]"' in message


def test_thresholds_are_marked_on_the_curves_of_their_own_overlap(result):
    ax = plot.score_curves(result, result.thresholds(per_class=False, iou=0.75))
    assert "overlap 0.75" in ax.get_title("left")


def test_long_curves_keep_their_extremes_in_few_points():
    rng = np.random.default_rng(0)
    scores = rng.random(400_000)
    curve = detval.metrics.pr_curve(rng.random(len(scores)) < scores, scores)
    [line] = plot.pr_curve(curve, kind="raw").lines
    recall, precision = line.get_data()
    assert len(recall) < 70_000 and (recall[-1], precision.min()) == (1, curve.precision.min())
    assert abs(np.interp(curve.recall, recall, precision) - curve.precision)[1000:].max() < 1e-3


@pytest.mark.parametrize("case", ODD)
def test_an_image_has_a_label_for_each_detection_and_miss(case):
    result = ODD[case]
    row = result.per_image(0).rows(1)[0]
    ax = plot.image(result, row["image_id"], np.zeros((240, 320, 3)), score=0)
    ax.figure.canvas.draw()
    assert len(ax.texts) == row["tp"] + row["fp"] + row["fn"]
    assert (ax.get_xlim(), ax.get_ylim()) == ((0, 320), (240, 0))
    assert not plot.image(result, row["image_id"], objects=False, detections=False).collections


def test_an_image_comes_from_its_folder(tmp_path):
    result = detval.evaluate(GT, DETECTIONS)
    with pytest.raises(detval.InputError, match="not in the image folder"):
        plot.image(result, 1, tmp_path)
    Image.new("RGB", (64, 48), "red").save(
        tmp_path / result.subset([1]).per_image()["file_name"][0]
    )
    assert plot.image(result, 1, tmp_path).images[0].get_array()[0, 0, 0] > 250
