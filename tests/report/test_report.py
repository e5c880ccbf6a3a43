import base64
import errno
import io
import json
import os
import re
import sys
import zlib
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.picture_cases import (
    BASELINE,
    DETECTIONS,
    GT,
    HOSTILE_NAMES,
    hostile_scene,
    odd_results,
    quietly,
)
from support.processes import needs_posix, run_python
from support.scenes import annotate, catalogue, detection, detector_scene

import detval
from detval.cli import main
from detval.plot.photos import ImageFolder, NoPhoto
from detval.report import cuts, drawings, render

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
ODD = odd_results()


def unpacked(text):
    content = io.BytesIO(zlib.decompress(base64.b64decode(text)))

    def with_array(stub):
        if "packed" not in stub:
            return stub
        size = np.dtype(stub["packed"]).itemsize
        planes = np.frombuffer(content.read(size * stub["length"]), np.uint8).reshape(size, -1)
        return planes.T.ravel().view(stub["packed"]) if stub["length"] else np.empty(0, int)

    length = int.from_bytes(content.read(4), "little")
    return json.loads(content.read(length), object_hook=with_array)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(text)
        self.data = unpacked(re.search(r'id="data">(.*?)</script>', text)[1])

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts += [text.strip()] * bool(text.strip())


def report(tmp_path, *words):
    path = tmp_path / "report.html"
    assert main(["report", *map(str, words), "-o", str(path)]) == 0
    return Page(path.read_text("utf-8"))


@pytest.mark.parametrize("case", ODD)
def test_the_page_holds_the_results_own_figures(case):
    result = ODD[case]
    page = Page(render(result))
    start = page.texts.index("mAP")
    assert page.texts[start : start + 6] == str(result).split()[:6]
    assert len(page.data["cuts"]) > 30
    kinds, kept = (page.data["detections"][key] for key in ("kinds", "keptCounts"))
    for cut, count in zip(page.data["cuts"], kept, strict=True):
        at = result.at(cut)
        assert (at.tp, at.fp) == (np.sum(kinds[:count] == 5), np.sum(kinds[:count] < 5))
    best = result.thresholds(per_class=False)
    at = result.at(page.data["cuts"][page.data["start"]] if best.tp else None)
    assert (at.tp, at.fp) == (best.tp, best.fp if best.tp else at.fp)


def test_names_add_no_markup():
    gt, detections = hostile_scene()
    hostile = quietly(gt, detections)
    for record in gt["categories"] + gt["images"]:
        record["name" if "name" in record else "file_name"] = f"plain {record['id']}"
    pages = [
        Page(render(one, comparison=detval.compare(one, one, 3), sources={n: n}, warnings=[n]))
        for one, n in ((hostile, HOSTILE_NAMES[0]), (quietly(gt, detections), "plain"))
    ]
    outlines = [[(tag, list(attributes)) for tag, attributes in page.tags] for page in pages]
    assert outlines[0] == outlines[1]
    assert pages[0].data["classes"]["names"] == HOSTILE_NAMES


def test_settings_warnings_and_the_baseline_are_shown(tmp_path, write, capsys):
    few = write("few.json", json.loads(Path(BASELINE).read_text())[:5])
    words = "--baseline", few, "--resamples", 40, "--max-dets", 7, "--category-ids", "1,2"
    page = report(tmp_path, GT, DETECTIONS, *words)
    results = (quietly(GT, dt, max_dets=7, category_ids=[1, 2]) for dt in (few, DETECTIONS))
    row = detval.compare(*results, 40)["mAP"]
    assert {"1, 7", "2 got better", f"{row['low']:+.3f} to {row['high']:+.3f}"} <= set(page.texts)
    [warning] = [text for text in page.texts if "has no detections for" in text]
    assert warning.startswith("in the baseline: ")
    assert warning in capsys.readouterr().err


def test_the_threshold_the_overlap_and_the_slices_can_be_chosen(tmp_path):
    data = report(tmp_path, GT, DETECTIONS, "--score", 0.123, "--iou", 0.05, "--by", "id").data
    assert (data["cuts"][data["start"]], data["overlaps"][0]) == (0.123, "IoU 0.05")
    assert [one["name"] for one in data["slices"]][:2] == ["id", "size"]
    expected = detval.evaluate(GT, DETECTIONS).by("id")["expected"]
    assert data["slices"][0]["expected"][:-1] == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize("scale", [0.001, 1, 300])
def test_shapes_lie_where_the_records_do(scale):
    gt = catalogue([7, "b"], [1], height=round(240 * scale), width=round(320 * scale))
    annotate(gt, 7, 1, [10 * scale] * 4)
    boxes = np.array([[11, 10, 40, 40], [200, 5, 9, 8]]) * scale
    detections = [
        detection(7, 1, box.tolist(), score) for box, score in zip(boxes, (0.9, 0.8), strict=True)
    ]
    data = Page(render(quietly(gt, detections))).data
    drawn = np.column_stack(list(data["shapes"]["detections"].values()))
    assert drawn * data["images"]["xSteps"][0] == pytest.approx(boxes, abs=scale / 4)


def test_a_huge_input_loses_only_low_scores_and_outlines(monkeypatch):
    monkeypatch.setattr(cuts, "MOST_DETECTIONS", 3)
    monkeypatch.setattr(drawings, "_MOST_POINTS", 40)
    result = ODD["masks"]
    page = Page(render(result))
    at = result.at(page.data["cuts"][0])
    assert page.data["start"] == 0
    assert (
        np.sum(page.data["detections"]["kinds"] <= 5)
        == at.tp + at.fp
        < len(result.matches()["row"])
    )
    assert (
        0 < sum(len(page.data["shapes"][side]["gaps"]) for side in ("objects", "detections")) <= 40
    )
    assert sum("To stay small" in text for text in page.texts) == 2


def test_a_notebook_shows_the_page_in_a_frame():
    page, frame = render(ODD["voc"]), HTMLParser()
    frame.handle_starttag = lambda tag, attributes: vars(frame).update(attributes)
    frame.feed(page._repr_html_())
    assert (frame.srcdoc, frame.sandbox) == (page, "allow-scripts")


@pytest.fixture
def photos(tmp_path):
    """A folder of images, beside one that must stay unread."""
    (tmp_path / "photos" / "day").mkdir(parents=True)
    (tmp_path / "photos-private").mkdir()
    for name in ("photos/day/a.png", "photos-private/b.png"):
        Image.new("RGB", (1280, 960), "green").save(tmp_path / name)
    return tmp_path / "photos"


def opened(thumbnail):
    return Image.open(io.BytesIO(base64.b64decode(thumbnail[0].partition(",")[2])))


def test_thumbnails_are_embedded_and_problems_are_noted(tmp_path, photos, write):
    gt, detections = detector_scene()
    (photos / "broken.png").write_bytes((photos / "day/a.png").read_bytes()[:200])
    names = ["day/a.png", "broken.png", "../photos-private/b.png", "", "day", "a\0b", "x" * 5000]
    for image, name in zip(gt["images"], names, strict=False):
        image["file_name"] = name
    files = write("gt.json", gt), write("dt.json", detections)
    images = report(tmp_path, *files, "--images", photos, "--score", 0).data["images"]
    notes = list(images["notes"].values())
    assert list(images["urls"]) == ["0"]
    assert report(tmp_path, *files, "--images", photos, "--worst", 0).data["images"]["urls"] == {}
    assert notes.count("The file is not in the image folder.") == 4
    assert {
        "The file is 1280 by 960 pixels, but the ground truth says 320 by 240.",
        "The file cannot be read as an image.",
        "Not read: the file_name leads outside the image folder.",
        "The ground truth gives no file_name.",
    } <= set(notes)


def test_links_are_relative_and_stay_inside_the_folder(tmp_path, photos, write):
    gt, detections = detector_scene()
    outside = [
        "../b.png",
        "day/../../b.png",
        "/etc/b.png",
        "//host/b.png",
        "C:\\b.png",
        "\\\\host\\b",
    ]
    for image, name in zip(gt["images"], ["day\\a #1?.png", "http://x/a", *outside], strict=True):
        image["file_name"] = name
    files = write("gt.json", gt), write("dt.json", detections)
    images = report(tmp_path, *files, "--images", photos, "--link").data["images"]
    assert images["folder"] == "photos/"
    assert images["urls"] == {"0": "day/a%20%231%3F.png", "1": "http%3A/x/a"}


@pytest.mark.parametrize("name", ["day/a", "day\\a.png", "{}/day/a.png"])
def test_a_picture_is_found_however_its_name_is_spelled(name, tmp_path, photos, write):
    gt, detections = detector_scene()
    gt["images"][0]["file_name"] = name.format(photos)
    words = write("gt.json", gt), write("dt.json", detections), "--images", photos
    assert list(report(tmp_path, *words).data["images"]["urls"]) == ["0"]
    assert report(tmp_path, *words, "--link").data["images"]["urls"]["0"] == "day/a.png"


def test_one_table_serves_the_attributes_that_it_has(tmp_path, write):
    table = write("side.csv", b"image_id,folder\n1,old\n2,new")
    words = GT, DETECTIONS, "--table", table, "--by", "folder", "--by", "width"
    labels = [one["labels"] for one in report(tmp_path, *words).data["slices"]]
    assert labels[:2] == [["new", "old", "n/a"], ["640", "n/a"]]


@pytest.mark.parametrize("keywords", [{"link": "https://example.com/photos"}, {"by": [3]}])
def test_bad_keywords(keywords):
    with pytest.raises(detval.InputError, match=f"{next(iter(keywords))} must be"):
        render(detval.evaluate(GT, DETECTIONS), **keywords)


@needs_posix
def test_a_file_name_cannot_reach_outside_the_folder(tmp_path, photos):
    private = tmp_path / "photos-private"
    (photos / "file.png").symlink_to(private / "b.png")
    (photos / "folder").symlink_to(private)
    (photos / "inside.png").symlink_to(photos / "day/a.png")
    (photos / "loop").symlink_to(photos / "loop")
    os.mkfifo(photos / "pipe")
    (tmp_path / "alias").symlink_to(photos)
    folder = ImageFolder(tmp_path / "alias")
    for name in ("day/../../photos-private/b.png", private / "b.png", "file.png", "folder/b.png"):
        with pytest.raises(NoPhoto, match="outside"):
            folder.thumbnail(str(name), (0, 0))
    for name in ("loop", "pipe", "loop/../file.png"):
        with pytest.raises(NoPhoto):
            folder.thumbnail(name, (0, 0))
    for name in ("inside.png", photos / "day/a.png", tmp_path / "alias/day/a.png"):
        assert opened(folder.thumbnail(str(name), (0, 0))).size == (640, 480)


def test_a_turned_photo_follows_the_ground_truth(photos):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (60, 40)).save(photos / "turned.jpg", exif=exif)
    for listed, shown in (((40, 60), (40, 60)), ((0, 0), (40, 60)), ((60, 40), (60, 40))):
        thumbnail = ImageFolder(photos).thumbnail("turned.jpg", listed)
        assert thumbnail[1] == opened(thumbnail).size == shown
        assert not opened(thumbnail).getexif()


def test_a_16_bit_image_keeps_its_contrast(photos):
    ramp = np.tile(np.linspace(1000, 4000, 64).astype(np.uint16), (64, 1))
    Image.fromarray(ramp).save(photos / "deep.png")
    pixels = np.asarray(opened(ImageFolder(photos).thumbnail("deep.png", (64, 64))))
    assert pixels[0, [0, 32, 63], 0].tolist() == pytest.approx([0, 128, 255], abs=6)


def test_an_input_is_never_overwritten(tmp_path, photos, write, capsys):
    gt, detections = detector_scene()
    inputs = [write("gt.json", gt), write("dt.json", detections), write("old.json", detections)]
    os.link(inputs[0], tmp_path / "linked.html")
    words = ["report", *inputs[:2], "--baseline", inputs[2], "--images", photos, "-o"]
    for output in (*inputs, photos / "../gt.json", tmp_path / "linked.html", photos / "day/a.png"):
        before = output.read_bytes()
        assert main([*map(str, words), str(output)]) == 2
        assert "is among the inputs" in capsys.readouterr().err
        assert output.read_bytes() == before
    with inputs[1].open("rb") as piped:
        done = run_python("-m", "detval", "report", inputs[0], "-", "-o", inputs[1], stdin=piped)
    assert (done.returncode, json.loads(inputs[1].read_text())) == (2, detections)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "absent/report.html"], "does not exist"),
        (["-o", "absent/"], "not a regular file"),
        (["-o", "."], "not a regular file"),
        (["--images", "absent"], "there is no folder 'absent'"),
        (["--link"], "needs --images"),
        (["--by", "lens"], "the field 'lens'"),
        (["--baseline", "absent.json"], "absent.json"),
        (["--iou", "2"], "iou must be"),
        (["--score", "nan"], "score must be"),
        (["--worst", "-1"], "worst must be"),
    ],
)
def test_bad_arguments_leave_no_file(words, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["report", GT, DETECTIONS, *words]) == 2
    assert message in capsys.readouterr().err
    assert os.listdir() == []


def test_a_failed_write_keeps_the_old_page(tmp_path, write, monkeypatch, capsys):
    def full_disk(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    old = write("report.html", b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    assert main(["report", GT, DETECTIONS, "-o", str(old)]) == 2
    assert "report.html': No space left" in capsys.readouterr().err
    assert (list(tmp_path.iterdir()), old.read_bytes()) == ([old], b"old")


def test_the_page_can_go_to_a_pipe(tmp_path, capsys):
    assert main(["report", GT, DETECTIONS, "-o", "-"]) == 0
    assert Page(capsys.readouterr().out).texts == report(tmp_path, GT, DETECTIONS).texts


def test_without_jinja_the_error_says_how_to_install_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    assert main(["report", GT, DETECTIONS, "-o", str(tmp_path / "report.html")]) == 2
    assert "pip install matplotlib Jinja2" in capsys.readouterr().err


def test_a_comparison_must_lead_to_the_result():
    old, new = detval.evaluate(GT, BASELINE), detval.evaluate(GT, DETECTIONS)
    for result, comparison, message in (
        (new, detval.compare(new, old, 0), "candidate is not this result"),
        (new, old, "must be a Comparison"),
        (str(GT), None, "must be a Result"),
    ):
        with pytest.raises(detval.InputError, match=message):
            render(result, comparison=comparison)
