"""The report in headless Chromium."""

import shutil

import numpy as np
import pytest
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

import detval
from detval.report import render
from detval.utils.text import format_value

pytestmark = pytest.mark.clients
playwright = pytest.importorskip("playwright.sync_api")
Image = pytest.importorskip("PIL.Image")
ODD = odd_results()

SLIDE = """() => {
    const slider = document.getElementById("slider"), seen = [];
    for (let place = 0; place <= slider.max; place++) {
        slider.value = place;
        slider.dispatchEvent(new Event("input"));
        const cells = Array.from(document.querySelectorAll("[data-figure]"));
        const figures = cells.map((cell) => [cell.dataset.figure, cell.textContent]);
        seen.push([document.getElementById("cut").textContent, Object.fromEntries(figures)]);
    }
    return seen;
}"""


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """show(result, **options) -> page. Any console message, dialog or request fails the test."""
    page, path, events = browser.new_page(offline=True), tmp_path / "report.html", []
    for kind in ("console", "pageerror"):
        page.on(kind, lambda event: events.append(str(event)))
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: events.append(request.url))

    def open_report(result, **options):
        path.write_text(render(result, **options), "utf-8")
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert [event for event in events if not event.startswith("data:")] == [path.as_uri()]


def names(page, table="class-table"):
    return page.locator(f"#{table} tbody tr:visible th").all_text_contents()


def assert_the_slider_equals_at(page, result, place=None, iou=0.5):
    seen = page.evaluate(SLIDE)
    assert len(seen) > 30
    for cut, figures in seen:
        at = result.at(float(cut), iou)
        expected = at.columns() if place is None else at.per_class.rows()[place]
        shown = {name: text.replace(",", "") for name, text in figures.items()}
        assert shown == {name: format_value(expected[name]) for name in at.columns()}


@pytest.mark.parametrize("case", ODD)
def test_the_slider_equals_at(case, show):
    result = ODD[case]
    page = show(result, comparison=detval.compare(result, result, 5))
    assert_the_slider_equals_at(page, result)
    page.locator("#class-table tbody button").last.click()
    assert_the_slider_equals_at(page, result, -1)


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
    assert names(page) == [classes["name"][at] for at in np.argsort(-classes["AP"], kind="stable")]
    page.click("#class-table th[aria-sort=descending]")
    ap = dict(zip(classes["name"], classes["AP"], strict=True))
    assert np.array_equal([ap[name] for name in names(page)], np.sort(classes["AP"]), True)
    page.click("#class-table thead th:first-child")
    assert names(page) == [*classes["name"][1:], "unused"]

    page.fill("[data-filters=class-table]", "SS 3")
    assert names(page) == ["class 3", "class 30"]
    pooled = page.inner_html("#pr-chart")
    page.get_by_role("button", name="class 30").press("Enter")
    assert page.inner_text("#subject") == "class 30"
    assert page.inner_html("#pr-chart") != pooled
    assert_the_slider_equals_at(page, result, 30)
    page.click("#show-all")
    assert page.inner_text("#subject") == "All classes together"


def test_the_changes_sort(show):
    result = detval.evaluate(GT, DETECTIONS)
    comparison = detval.compare(detval.evaluate(GT, BASELINE), result, 20)
    page, classes = show(result, comparison=comparison), comparison.per_class
    worst_first = [classes["name"][at] for at in np.argsort(classes["difference"])]
    assert names(page, "class-changes") == worst_first
    page.click("#class-changes thead th:nth-child(2)")
    assert names(page, "class-changes") == worst_first[::-1]


def test_names_stay_text(show):
    result = quietly(*hostile_scene())
    comparison, sources = detval.compare(result, result, 5), {"Detections": "</title><b>"}
    page = show(result, score=0, comparison=comparison, sources=sources, warnings=HOSTILE_NAMES)
    assert page.title() == "Detection report: </title><b>"
    assert names(page) == HOSTILE_NAMES
    assert set(page.locator(".gallery figcaption b").all_text_contents()) == set(HOSTILE_NAMES)
    for row, name in zip(page.locator("#class-table tbody tr").all(), HOSTILE_NAMES, strict=True):
        row.click()
        assert page.text_content("#subject") == name
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_thumbnails_show_under_the_boxes(show, tmp_path):
    gt, detections = with_classes(3)
    for image in gt["images"]:
        Image.new("RGB", (320, 240), (0, 200, 0)).save(tmp_path / image["file_name"])
    page = show(quietly(gt, detections), images=tmp_path, score=0)
    picture = page.locator(".gallery svg").first

    def colours():
        picture.screenshot(path=tmp_path / "seen.png")
        return np.asarray(Image.open(tmp_path / "seen.png").convert("RGB"), int).reshape(-1, 3)

    def has_orange(pixels):
        return (np.abs(pixels - (255, 122, 31)).max(axis=1) < 30).any()

    assert np.median(colours(), axis=0) == pytest.approx([0, 200, 0], abs=5)
    assert has_orange(colours())
    page.uncheck("#show-alarm")
    assert not has_orange(colours())
    width = picture.bounding_box()["width"]
    picture.click()
    assert picture.bounding_box()["width"] > 2 * width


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
    assert_the_slider_equals_at(show(result), result)
