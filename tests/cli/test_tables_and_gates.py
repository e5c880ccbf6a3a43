import csv
import io
import json

import numpy as np
import pytest
from support.picture_cases import BASELINE, DETECTIONS, GT, quietly, with_classes
from support.processes import run_python

import detval
from detval.cli import main
from detval.utils.table import Table

RESULT, OLD = detval.evaluate(GT, DETECTIONS), detval.evaluate(GT, BASELINE)
SIZES = {row["size"]: row for row in RESULT.by("size", 0.5, resamples=0).rows()}


def printed(capsys, *words):
    assert main(list(map(str, words))) == 0
    return capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "key"),
    [
        ("eval --per-class", "per_class"),
        ("check", "findings"),
        ("at --score 0.5", "per_class"),
        ("thresholds", "per_class"),
        ("curve pr", "rows"),
        ("curve ap", "rows"),
        ("confusion", "rows"),
        ("errors", "rows"),
        ("calibration", "rows"),
        ("images", "rows"),
        ("matches", "rows"),
        ("matches --objects", "rows"),
        ("audit", "rows"),
        ("slices --by size --intervals", "rows"),
        ("lrp", "rows"),
        ("explain --protocol voc07", "rows"),
        ("intervals --resamples 5", "metrics"),
        ("intervals --resamples 5 --per-class", "per_class"),
        ("compare --resamples 5", "metrics"),
        ("compare --changes", "rows"),
    ],
)
def test_the_csv_has_the_rows_of_the_json(words, key, capsys):
    words = [*words.split(), GT, *[BASELINE] * words.startswith("compare"), DETECTIONS]
    rows = json.loads(printed(capsys, *words, "--json"))[key]
    lines = list(csv.DictReader(io.StringIO(printed(capsys, *words, "--csv"))))
    assert len(lines) == len(rows) >= (words[0] not in ("check", "audit"))
    for line, row in zip(lines, rows, strict=True):
        for name, value in row.items():
            cell = float(line[name]) if type(value) in (int, float) else line[name]
            assert cell == ("" if value is None else str(value) if type(value) is bool else value)


def test_names_stay_text_in_a_spreadsheet():
    changed = [
        "=1+1",
        " @A1",
        "+x",
        "-x",
        "007",
        "1e5",
        "3-4",
        "MARCH1",
        "true",
        "12:30 pm",
        "9" * 16,
    ]
    kept = ["cat", "7", "may", "0001.jpg", 'a "b", c;=d', "猫", ""]
    text = Table(name=[*changed, *kept, "a\nb"], n=-np.ones(19)).to_csv()
    rows = list(csv.reader(io.StringIO(text.encode().decode("utf-8-sig"))))[1:]
    assert [name for name, _ in rows] == [*(f"'{name}" for name in changed), *kept, "a\\nb"]
    assert text[0] == "\ufeff" and {float(number) for _, number in rows} == {-1}


@pytest.mark.parametrize(
    ("figure", "value"),
    [
        ("AP/dog", RESULT.to_dict(per_class=True)["AP/dog"]),
        ("AP@50/1", RESULT.per_class()["AP50"][0]),
        ("recall@0.5", RESULT.at(0.5).recall),
        ("precision@.3/person", RESULT.at(0.3).per_class["precision"][0]),
        ("mAP[size=small]", RESULT.to_dict()["AP_small"]),
        ("recall@0.5[size=large]", SIZES["large"]["recall"]),
        ("AP75/person[width=640]", RESULT.per_class()["AP75"][0]),
        ("f1@0.5/person[width=640]", RESULT.at(0.5).per_class["f1"][0]),
    ],
)
def test_a_gate_turns_at_the_figures_value(figure, value, capsys):
    words = ["eval", GT, DETECTIONS, "--fail-under"]
    assert main([*words, f"mAP=0.1,{figure}={value - 1e-9}"]) == 0
    assert main([*words, f"{figure}={value + 1e-9}"]) == 1
    assert f"gate failed: {figure} is {value:.9f}"[:-1] in capsys.readouterr().err


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ("recall=0.5", "needs a confidence threshold"),
        ("AP/unicorn=0.5", "no category 'unicorn'"),
        ("mAP[size=huge]=0.5", "no slice 'huge'"),
        ("mAP[lens=wide]=0.5", "the field 'lens'"),
        ("AR[size=small]=0.5", "is not one of mAP, AP50, AP75"),
        ("mAP[size=small]", "needs a number"),
    ],
)
def test_a_gate_that_names_nothing_is_an_error(gate, message, capsys):
    assert main(["eval", GT, DETECTIONS, "--fail-under", gate]) == 2
    assert message in capsys.readouterr().err


def test_gates_and_slices_take_a_side_table_and_a_pipe(write, capsys):
    lines = ["image_id,hour", *(f"{id_},{id_ % 20}" for id_ in RESULT.image_ids)]
    table, value = write("hours.csv", "\n".join(lines).encode()), RESULT.subset([3, 23]).map
    words = ["eval", GT, DETECTIONS, "--table", str(table), "--fail-under"]
    assert [main([*words, f"mAP[hour=3]={value + gap}"]) for gap in (-1e-9, 1e-9)] == [0, 1]
    capsys.readouterr()
    words = ["slices", GT, DETECTIONS, "--by", "hour", "--table", table, "--bins", "6,18", "--json"]
    rows = json.loads(printed(capsys, *words))["rows"]
    assert [row["hour"] for row in rows] == ["under 6", "6 to 17", "18 and over"]
    with open(GT, "rb") as piped:
        done = run_python("-m", "detval", "slices", "-", DETECTIONS, "--by", "height", stdin=piped)
    assert done.returncode == 0, done.stderr


def test_a_gate_takes_the_tables_column_if_it_has_one_and_else_the_field(write, capsys):
    rows = [f"{id_},{'large' if id_ < 9 else 'small'},{id_ < 9},{id_ % 9}.0" for id_ in range(41)]
    table = write("side.csv", "\n".join(["image_id,size,night,lens", *rows]).encode())
    first, words = RESULT.subset(range(1, 9)).map, ["eval", GT, DETECTIONS, "--table", str(table)]
    figures = {
        "mAP[size=large]": first,
        "mAP[night=true]": first,
        "mAP[lens=0]": RESULT.subset(range(9, 41, 9)).map,
        "mAP[object_size=large]": RESULT.to_dict()["AP_large"],
        "mAP[width=640]": RESULT.map,
    }
    for gap, failures in ((-1e-9, 0), (1e-9, len(figures))):
        gates = [f"--fail-under={name}={value + gap}" for name, value in figures.items()]
        assert main([*words, *gates]) == bool(failures)
        assert capsys.readouterr().err.count("gate failed") == failures
    assert main([*words, "--fail-under", "mAP[width=640]=0"]) == 2
    assert "side.csv has no column 'width'" in capsys.readouterr().err


def test_any_name_of_a_model_is_one_cell():
    text = detval.compare(OLD, {("lr", 0.1): RESULT}, 0).candidates.to_csv()
    assert [len(row) for row in csv.reader(io.StringIO(text))] == [9, 9]


def test_several_candidates_are_ranked_and_each_is_gated(write, capsys):
    with open(DETECTIONS) as file:
        half = write("half.json", json.load(file)[::2])
    words = ["compare", GT, BASELINE, str(half), DETECTIONS, "--resamples", "50"]
    ranking = json.loads(printed(capsys, *words, "--json"))["ranking"]
    assert [(row["rank"], row["model"]) for row in ranking] == [(1, DETECTIONS), (2, str(half))]
    assert ranking[0]["difference"] == RESULT.map - OLD.map
    assert printed(capsys, *words, "--markdown").count("\n| ") == 2
    assert main([*words, "--max-drop", "recall@0.5/person=0.1"]) == 1
    [failure] = [line for line in capsys.readouterr().err.splitlines() if "gate failed" in line]
    assert "half.json dropped by" in failure


def test_the_audit_lists_a_planted_mistake_first(write, capsys):
    gt, detections = with_classes(3, noise=0.01)
    found = quietly(gt, detections).objects()
    row = int(found["row"][np.nanargmax(found["score"])])
    gt["annotations"][row]["category_id"] = gt["annotations"][row]["category_id"] % 3 + 1
    files = write("gt.json", gt), write("dt.json", detections)
    rows = json.loads(printed(capsys, "audit", *files, "--top", 3, "--json"))["rows"]
    assert len(rows) <= 3
    assert ("wrong class", gt["annotations"][row]["id"]) in [
        (r["kind"], r["object_id"]) for r in rows
    ]
