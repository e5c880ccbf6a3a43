"""The commands print what the methods return."""

import json

import pytest
from support.analysis_cases import case
from support.oracles import quietly

import detval
from detval.cli import main
from detval.utils.table import Table, plain

CUTS = {"class 1": 0.3, "2": 0.4, "3": 0.5, "4": 0.6, "never there": 1.0, "7": 0.0}


@pytest.fixture
def files(write):
    gt, detections, _ = case("boxes")
    inputs = {"gt.json": gt, "a.json": detections, "b.json": detections[::2]}
    return [str(write(name, content)) for name, content in inputs.items()]


@pytest.mark.parametrize(
    ("words", "method"),
    [
        ("at --score 0.5 --iou 0.7", lambda r: r.at(0.5, 0.7)),
        (["at", *(f"--score={name}={cut}" for name, cut in CUTS.items())], lambda r: r.at(CUTS)),
        ("thresholds --beta 2", lambda r: r.thresholds(beta=2)),
        ("thresholds --min-precision 0.8", lambda r: r.thresholds(min_precision=0.8)),
        (
            "thresholds --single --max-fp-per-image 0.5",
            lambda r: r.thresholds(max_fp_per_image=0.5, per_class=False),
        ),
        ("curve pr --category 2 --iou 0.6", lambda r: r.pr_curve(2, 0.6)),
        ("curve roc --category 2", lambda r: r.roc(2)),
        ("curve froc", lambda r: r.froc()),
        ("curve sweep", lambda r: r.sweep([step / 20 for step in range(21)])),
        ("curve ap", lambda r: r.ap_by_iou()),
        ("confusion --score 0.4", lambda r: r.confusion_matrix(0.4)),
        ("at --score 0.1,0.2,0.3,0.4,0.5,inf", lambda r: r.at([0.1, 0.2, 0.3, 0.4, 0.5, None])),
        ("calibration --bins 4 --score 0.3", lambda r: r.calibration(bins=4, score=0.3)),
        ("images --score 0.5", lambda r: r.per_image(0.5)),
        ("images --score all", lambda r: r.per_image()),
        ("matches", lambda r: r.matches()),
        ("matches --objects --iou 0.9", lambda r: r.objects(iou=0.9)),
        ("intervals --resamples 9 --seed 4", lambda r: r.intervals(9, 4)),
    ],
)
def test_text_and_json(files, capsys, words, method):
    words = words.split() if isinstance(words, str) else words
    result = case("boxes").evaluate()
    answer = method(result)
    assert main([*words, *files[:2]]) == 0
    assert capsys.readouterr().out == f"{answer}\n"
    assert main([*words, *files[:2], "--json"]) == 0
    expected = {"rows": plain(answer)} if isinstance(answer, Table) else answer.to_dict()
    expected = json.loads(json.dumps(expected)) | {"warnings": result.warnings}
    assert json.loads(capsys.readouterr().out) == expected


def test_compare(files, capsys):
    gt, detections, _ = case("boxes")
    expected = detval.compare(quietly(gt, detections), quietly(gt, detections[::2]), 9)
    outputs = []
    for flags in ([], ["--per-class"], ["--markdown"], ["--json"]):
        assert main(["compare", *files, "--resamples", "9", *flags]) == 0
        outputs.append(capsys.readouterr().out.rstrip())
    text = str(expected)
    assert outputs[:3] == [text, f"{text}\n\n{expected.per_class}", expected.to_markdown()]
    assert json.loads(outputs[3]).items() >= expected.to_dict().items()


def test_max_drop(files, capsys):
    gt, strong, weak = files

    def status(*words):
        return main(["compare", gt, *words, "--resamples", "0"])

    assert status(strong, weak, "--max-drop", "mAP=0.005") == 1
    assert "mAP dropped by" in capsys.readouterr().err
    assert status(strong, weak, "--max-drop", "mAP=0.9") == 0
    assert status(weak, strong, "--max-drop", "mAP=0,AP@50=0") == 0
    assert status(strong, strong, "--max-drop", "mAP=0") == 0
    assert status(strong, strong, "--max-drop", "AP75=0.1", "--protocol", "voc") == 1
    assert status(strong, weak, "--max-drop", "speed=1") == 2


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("at --score high", "--score takes one number"),
        ("at --score 0.5 --score 1=0.4", "--score takes one number"),
        ("at --score 1=0.4", "no threshold for category"),
        ("at --score 0.1,0.2", "score has 2 entries"),
        ("curve roc --iou 0.75", "takes no --iou"),
        ("curve ap --iou 0.3", "--iou-thresholds"),
        ("curve pr --category zebra", "no category 'zebra'"),
        ("thresholds --min-precision 2", "from 0 to 1"),
    ],
)
def test_bad_arguments(files, capsys, words, message):
    assert main([*words.split(), *files[:2]]) == 2
    output = capsys.readouterr()
    assert message in output.err and not output.out


def test_compare_says_which_warnings_are_the_baselines(files, write, capsys):
    empty = str(write("empty.json", []))
    for pair, is_baselines in (([empty, files[1]], True), ([files[1], empty], False)):
        assert main(["compare", files[0], *pair, "--resamples", "0", "--json"]) == 0
        [warning] = (w for w in json.loads(capsys.readouterr().out)["warnings"] if "empty" in w)
        assert warning.startswith("in the baseline: ") == is_baselines


@pytest.mark.parametrize("command", ["confusion", "images"])
def test_the_default_cut_is_the_best_f1s(files, capsys, command):
    def output(*flags):
        assert main([command, *files[:2], *flags]) == 0
        return capsys.readouterr().out

    best = repr(case("boxes").evaluate().thresholds(per_class=False).score)
    chosen = json.loads(output("--json"))
    assert chosen["rows"] == json.loads(output("--json", "--score", best))["rows"]
    assert output().startswith(f"score {chosen['score']}, which has the best F1")
    assert output().endswith(output("--score", best)) and chosen["score"] > 0.1
