"""The report in headless Chromium."""

import shutil
from collections import Counter

import numpy as np
import pytest
from support import layouts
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
from support.scenes import catalogue, detector_scene

import detval
from detval.report import render
from detval.utils.text import format_value

pytestmark = pytest.mark.clients
playwright = pytest.importorskip("playwright.sync_api")
Image = pytest.importorskip("PIL.Image")
ODD = odd_results()
KINDS = ("class", "localisation", "both", "duplicate", "background")

FIGURES = """() => Object.fromEntries(Array.from(
    document.querySelectorAll("[data-figure]"), (cell) => [cell.dataset.figure, cell.textContent]
))"""
CELLS = """(id) => Array.from(document.getElementById(id).rows,
    (row) => Array.from(row.cells, (cell) => cell.textContent.replaceAll(",", "")))"""


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """show(result, **options) -> page. A console message, dialog or outside request fails."""
    page, path, events = browser.new_page(offline=True), tmp_path / "report.html", []
    for kind in ("console", "pageerror"):
        page.on(kind, lambda event: events.append(str(event)))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: events.append(request.url))

    def open_report(result, **options):
        path.write_text(render(result, **options), "utf-8")
        page.goto(path.as_uri())
        page.wait_for_selector("body:not([aria-busy])")
        return page

    yield open_report
    page.close()
    assert [event for event in events if not event.startswith(("data:", tmp_path.as_uri()))] == []


def names(page, table="class-table"):
    return page.locator(f"#{table} tbody tr:visible th").all_text_contents()


def slide(page, place):
    """The threshold there."""
    page.fill("#slider", str(place))
    return float(page.inner_text("#cut"))


def assert_the_figures_are(page, expected):
    shown = {name: text.replace(",", "") for name, text in page.evaluate(FIGURES).items()}
    assert shown == {name: format_value(expected[name]) for name in shown}


def matrix(page):
    (_, *titles), *rows = page.evaluate(CELLS, "matrix")
    cells = ((row[0], *pair) for row in rows for pair in zip(titles, row[1:], strict=True))
    return {(truth, detected): int(count) for truth, detected, count in cells if count}


def examples(page):
    return int(page.inner_text("#example-count").replace(",", ""))


def assert_the_page_counts_as_the_library(page, result, index=None):
    for place in range(0, int(page.get_attribute("#slider", "max")), 17):
        cut = slide(page, place)
        at, false = result.at(cut), result.matches(cut)
        expected = at.columns() if index is None else at.per_class.rows()[index]
        assert_the_figures_are(page, expected)
        assert examples(page) == expected["fp"] + expected["fn"]
        name = expected.get("name")
        kinds = Counter(
            k for k, own in zip(false["error"], false["name"], strict=True) if name in (None, own)
        )
        counts = page.locator("#errors .count").all_text_contents()
        assert [int(count) for count in counts[:6]] == [
            *map(kinds.__getitem__, KINDS),
            expected["fn"],
        ]
        cells = result.confusion_matrix(cut).table().rows()
        if result.per_class().row_count <= 16:
            cells = {(cell["truth"], cell["predicted"]): cell["count"] for cell in cells}
            assert matrix(page) == {key: n for key, n in cells.items() if name in (None, *key)}


@pytest.mark.parametrize("case", ODD)
def test_the_page_counts_as_the_library(case, show):
    result = ODD[case]
    page = show(result, comparison=detval.compare(result, result, 5))
    assert_the_page_counts_as_the_library(page, result)
    page.locator("#class-table tbody button").last.click()
    assert_the_page_counts_as_the_library(page, result, -1)
    page.locator("#tiles button").first.click()
    assert page.locator("#stage svg").is_visible()


def test_class_threshold_kind_and_slice_filter_together(show):
    gt, detections = with_classes(6, noise=0.15)
    for image in gt["images"]:
        image["camera"] = "rear" if image["id"] % 20 else "front"
    result = quietly(gt, detections)
    rear = result.subset([image["id"] for image in gt["images"] if image["camera"] == "rear"])
    page = show(result, by="camera")
    page.select_option("#slice-filter", label="camera: rear")
    assert_the_page_counts_as_the_library(page, rear)
    assert page.inner_text("#image-count") == str(rear.image_count)
    cut = slide(page, 10)
    rows = {row[0]: row for row in page.evaluate(CELLS, "slice-table")}
    for name in ("camera", "size"):
        for row in result.by(name, cut).rows():
            expected = [format_value(row[key]) for key in ("objects", "precision", "recall")]
            assert rows[f"{name}: {row[name]}"][1:4] == expected

    page.select_option("#kind-filter", "localisation")
    errors = [row for row in rear.matches(cut).rows() if row["error"] == "localisation"]
    counts = Counter(row["name"] for row in errors)
    assert {
        r[0]: int(r[4]) for r in page.evaluate(CELLS, "class-table")[1:] if r[4] != "0"
    } == counts
    page.select_option("#class-filter", label=(name := errors[0]["name"]))
    assert examples(page) == page.locator("#crops figure").count() == counts[name]
    best = max(row["score"] for row in errors if row["name"] == name)
    assert f"localisation error: {name} {best:.3f}" in page.inner_text("#crops figcaption")
    page.click("#clear")
    assert page.inner_text("#example-subject") == "all errors, all classes, all slices"


def test_cells_issues_and_regressions_open_their_examples(show):
    old, new = detval.evaluate(GT, BASELINE), detval.evaluate(GT, DETECTIONS)
    page = show(new, score=0.5, comparison=(comparison := detval.compare(old, new, 0)))
    for (truth, detected), count in matrix(page).items():
        page.get_by_role("button", name=f"{truth} detected as {detected}:").click()
        assert examples(page) == count
    counts = Counter(f"label: {kind}" for kind in new.label_issues()["kind"])
    counts += Counter(comparison.changes(0.5)["change"])
    assert len(counts) > 2
    for kind, count in counts.items():
        page.click(f'[data-kind="{kind}"]')
        assert examples(page) == count
    page.select_option("#kind-filter", "label issue")
    assert new.label_issues()["evidence"][0] in page.inner_text("#crops figcaption")


def test_the_keyboard_leads_from_a_class_to_an_image_and_back(show):
    page = show(detval.evaluate(GT, DETECTIONS))
    page.locator("#class-table").get_by_role("button", name="dog").press("Enter")
    assert page.evaluate("document.activeElement.textContent") == "dog"
    page.locator("[data-kind=missed] button").press("Space")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text("#viewer-text").startswith("missed dog")
    page.keyboard.press("ArrowLeft")
    assert page.inner_text("#viewer-place") == f"{examples(page)} of {examples(page)}"
    whole = page.get_attribute("#stage svg", "viewBox")
    page.keyboard.press("z")
    assert page.get_attribute("#stage svg", "viewBox") != whole
    page.keyboard.press("Shift+Z")
    assert page.get_attribute("#stage svg", "viewBox") == whole
    page.keyboard.press("Escape")
    assert not page.is_visible("#viewer")
    assert page.evaluate("document.activeElement.closest('#crops') !== null")


@pytest.mark.parametrize(
    ("case", "style", "corners"), [("masks", "outline", 3), ("keypoints", "bones", 18)]
)
def test_masks_are_outlines_and_poses_skeletons(case, style, corners, show):
    page = show(ODD[case], score=0)
    page.select_option("#kind-filter", "true positive")
    best = max(
        (r for r in ODD[case].matches().rows() if r["fate"] == "hit"), key=lambda r: r["score"]
    )
    path = page.locator(f"#crops .detection .{style}").first
    assert path.get_attribute("d").count("L") >= corners
    box = path.evaluate("(path) => { const box = path.getBBox(); return [box.x, box.y]; }")
    record = detector_scene(0, noise=0.15 if case == "masks" else 0.06)[1][best["row"]]
    assert box == pytest.approx(
        np.clip(record["bbox"][:2], 0 if case == "masks" else -99, 999), abs=2
    )


def test_the_slider_follows_the_keyboard_and_returns_to_the_best_f1(show):
    result = detval.evaluate(GT, DETECTIONS)
    page = show(result, score=0.3, iou=0.75)
    page.locator("#slider").press("ArrowRight")
    assert page.inner_text("#cut") == "0.31"
    assert page.inner_text("[data-figure=f1]") == f"{result.at(0.31, 0.75).f1:.3f}"
    page.click("#to-best")
    best = result.thresholds(per_class=False, iou=0.75)
    assert page.inner_text("[data-figure=f1]") == f"{best.f1:.3f}"


def test_sorting_filtering_and_choosing(show):
    gt, detections = with_classes(30)
    gt["categories"].append({"id": 0, "name": "unused"})
    result = quietly(gt, detections)
    classes, page = result.per_class(), show(result)
    heading = page.locator("#class-table").get_by_role("button", name="AP", exact=True)
    heading.click()
    assert names(page) == [
        classes["name"][at] for at in np.argsort(-classes["AP"].round(3), kind="stable")
    ]
    page.click("#class-table th[aria-sort=descending] button")
    ap = dict(zip(classes["name"], classes["AP"], strict=True))
    assert np.allclose([ap[name] for name in names(page)], np.sort(classes["AP"]), 0, 1e-3, True)
    page.click("#class-table thead th:first-child button")
    assert names(page) == [*classes["name"][1:], "unused"]

    page.fill("#class-table-search", "SS 3")
    assert names(page) == ["class 3", "class 30"]
    pooled = page.inner_html("#pr-chart")
    page.get_by_role("button", name="class 30").press("Enter")
    assert page.inner_text("#subject") == "class 30, all slices"
    assert page.inner_html("#pr-chart") != pooled
    assert_the_page_counts_as_the_library(page, result, 30)


def test_the_changes_sort(show):
    result = detval.evaluate(GT, DETECTIONS)
    comparison = detval.compare(detval.evaluate(GT, BASELINE), result, 20)
    page, classes = show(result, comparison=comparison), comparison.per_class
    worst_first = [classes["name"][at] for at in np.argsort(classes["difference"])]
    assert names(page, "class-changes") == worst_first
    page.click("#class-changes thead th:nth-child(2) button")
    assert names(page, "class-changes") == worst_first[::-1]


def test_names_stay_text(show):
    result = quietly(*hostile_scene())
    comparison, sources = detval.compare(result, result, 5), {"Detections": "</title><b>"}
    page = show(result, score=0, comparison=comparison, sources=sources, warnings=HOSTILE_NAMES)
    assert page.title() == "Detection report: </title><b>"
    assert names(page) == HOSTILE_NAMES
    assert set(page.locator("#tiles figcaption b").all_text_contents()) == set(HOSTILE_NAMES)
    for row, name in zip(page.locator("#class-table tbody tr").all(), HOSTILE_NAMES, strict=True):
        row.click()
        assert page.text_content("#subject") == f"{name}, all slices"
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


@pytest.mark.parametrize("way", ["images", "link"])
def test_pictures_show_under_the_shapes_of_the_chosen_sides(way, show, tmp_path):
    gt, detections = with_classes(3)
    (tmp_path / "my photos").mkdir()
    for image in gt["images"]:
        Image.new("RGB", (320, 240), (0, 200, 0)).save(tmp_path / "my photos" / image["file_name"])
    folder = "my photos" if way == "link" else tmp_path / "my photos"
    page = show(quietly(gt, detections), score=0, **{way: folder})
    page.wait_for_load_state("networkidle")
    page.locator("#tiles button").first.click()
    picture = page.locator("#stage")

    def colours():
        picture.screenshot(path=tmp_path / "seen.png")
        return np.asarray(Image.open(tmp_path / "seen.png").convert("RGB"), int).reshape(-1, 3)

    def has_orange(pixels):
        return (np.abs(pixels - (255, 122, 31)).max(axis=1) < 30).any()

    assert np.median(colours(), axis=0) == pytest.approx([0, 200, 0], abs=5)
    assert has_orange(colours())
    page.uncheck("#show-detections")
    assert not has_orange(colours())
    assert page.locator("#stage .object:visible").count()
    page.uncheck("#show-objects")
    assert not page.locator("#stage .object:visible").count()


def test_linked_pictures_give_fractional_labels_their_shape(show, tmp_path):
    gt, detections = layouts.data_set()
    labels = layouts.yolo(gt, tmp_path / "set", with_images=False)
    result = quietly(labels, layouts.yolo_files(gt, detections, tmp_path / "found"))
    page = show(result, images=layouts.pictures(gt, tmp_path / "photos"), link="photos")
    [(image, objects), *_] = layouts.by_image(gt, gt["annotations"])
    page.fill("#image-search", image["id"])
    page.locator("#tiles button").first.click()
    page.wait_for_selector(f'#stage svg[viewBox="0 0 {image["width"]} {image["height"]}"]')
    box = page.locator("#stage .object path").first.evaluate(
        "(path) => { const b = path.getBBox(); return [b.x, b.y, b.width, b.height]; }"
    )
    assert any(box == pytest.approx(one["bbox"], abs=1) for one in objects)
    assert page.inner_text("#viewer-note") == ""


def test_the_keyboard_goes_on_at_what_is_newly_shown(show):
    page = show(detval.evaluate(GT, DETECTIONS))
    shown = page.locator("#crops figure").count()
    page.locator("#crops-more").press("Enter")
    page.keyboard.press("Enter")
    assert page.inner_text("#viewer-place").startswith(f"{shown + 1} of")


def test_an_image_is_found_by_an_id_with_capitals(show):
    gt = catalogue(["Aa", "Bb"], [1])
    gt["images"][1]["file_name"] = "x.jpg"
    page = show(quietly(gt, []))
    page.fill("#image-search", "Bb")
    assert page.inner_text("#image-count") == "1"


def test_the_page_works_in_a_notebooks_frame(show):
    page = show(result := detval.evaluate(GT, DETECTIONS))
    page.goto("about:blank")
    page.set_content(render(result, score=0.5)._repr_html_())
    frame = page.frame_locator("iframe")
    frame.locator("#crops button").first.click()
    assert frame.locator("#viewer").is_visible()
    assert frame.locator("[data-figure=f1]").inner_text() == f"{result.at(0.5).f1:.3f}"


@pytest.mark.parametrize("classes", [1, 80, 1203])
def test_nothing_sticks_out_of_the_page(classes, show):
    gt, detections = with_classes(classes)
    gt["categories"][0]["name"] = gt["images"][0]["file_name"] = "W" * 300
    result = quietly(gt, detections)
    page = show(result, comparison=detval.compare(result, result, 3), warnings=["W" * 300])
    page.locator("#class-table tbody button").first.click()
    for width in (320, 768, 1440):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize(
    ("name", "iou_type"),
    [("coco-val2014-fake", "segm"), ("coco-kp-4img", "keypoints"), ("voc100", "bbox")],
)
def test_public_data(name, iou_type, data_dir, show):
    folder = data_dir / name
    result = quietly(folder / "gt.json", folder / f"dt_{iou_type}.json", iou_type=iou_type)
    assert_the_page_counts_as_the_library(show(result), result)
