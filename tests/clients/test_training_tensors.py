"""An Evaluator under torch, and the torchmetrics class against the real one."""

import copy
import pickle
from pathlib import Path

import numpy as np
import pytest
from support.batching import changed, computed, corners, fed, per_image
from support.oracles import assert_same_result, assert_warns_once, refusal
from support.scenes import detector_scene

import detval

pytestmark = [pytest.mark.clients, pytest.mark.filterwarnings("ignore::DeprecationWarning")]
torch = pytest.importorskip("torch")
torchmetrics = pytest.importorskip("torchmetrics")

GT, FOUND = detector_scene(images=12)
PREDICTIONS, TARGETS = per_image(GT, FOUND)


def tensors(images, dtype=torch.float32):
    def convert(value):
        tensor = torch.tensor(value)
        return tensor.to(dtype) if tensor.is_floating_point() else tensor

    return changed(images, **dict.fromkeys(set().union(*images), convert))


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "bfloat16"])
def test_tensors_of_any_type_and_their_buffers(dtype):
    predictions, targets = tensors(PREDICTIONS, getattr(torch, dtype)), tensors(TARGETS)
    lists = [changed(s, **dict.fromkeys(s[0], torch.Tensor.tolist)) for s in (predictions, targets)]
    tracked = changed(predictions, boxes=lambda boxes: boxes.detach().requires_grad_())
    evaluator = fed(tracked, changed(targets, image_id=lambda id_: id_[None]))
    for image in predictions + targets:
        for tensor in image.values():
            tensor.zero_()
    assert_same_result(computed(evaluator), computed(fed(*lists)))


def test_lists_of_tensors_subclasses_and_squeezed_rows():
    from torchvision.tv_tensors import BoundingBoxes

    def wrap(boxes):
        return BoundingBoxes(boxes, format="XYWH", canvas_size=(240, 320))

    predictions, targets = tensors(PREDICTIONS), tensors(TARGETS)
    odd = changed(predictions, boxes=lambda b: list(b.clone().requires_grad_()), labels=list)
    expected = computed(fed(predictions, targets))
    assert_same_result(computed(fed(odd, changed(targets, boxes=wrap))), expected)
    row = {
        "boxes": torch.tensor([0, 0, 9, 9]),
        "scores": torch.tensor(1),
        "labels": torch.tensor(1),
    }
    assert computed(fed([row], [row])).map == pytest.approx(1)
    with refusal("predictions[0]['boxes']"):
        fed([row | {"boxes": torch.ones(1, 4, device="meta")}], [row])


@pytest.mark.parametrize(
    "disguise",
    [
        lambda tensor: torch.stack([tensor, tensor * 0], -1)[..., 0],
        lambda tensor: torch.cat([tensor * 0, tensor])[len(tensor) :],
        lambda tensor: torch.complex(tensor, -tensor).conj().imag,
        torch.Tensor.to_sparse,
        lambda tensor: tensor.double() if len(tensor) % 2 else tensor,
    ],
    ids=["strided", "offset", "negated view", "sparse", "mixed types"],
)
def test_tensors_in_other_layouts(disguise):
    predictions, targets = tensors(PREDICTIONS), tensors(TARGETS)
    odd = changed(predictions, boxes=disguise, scores=disguise)
    assert_same_result(computed(fed(odd, targets)), computed(fed(predictions, targets)))


def test_bfloat16_boxes_warn():
    predictions = tensors(changed(PREDICTIONS, boxes=corners), torch.bfloat16)
    result = computed(fed(predictions, None, GT, box_format="xyxy"))
    assert_warns_once(result, "bfloat16", "coarse")


def test_the_output_of_mask_rcnn():
    from torchvision.models.detection import MaskRCNN
    from torchvision.models.detection.anchor_utils import AnchorGenerator

    torch.manual_seed(0)
    backbone = torch.nn.Conv2d(3, 8, 8, 8)
    backbone.out_channels = 8
    anchors = AnchorGenerator(((32,),), ((1.0,),))
    model = MaskRCNN(backbone, 3, 64, 64, rpn_anchor_generator=anchors, box_detections_per_img=3)
    outputs = model.eval()([torch.rand(3, 64, 48)])
    assert outputs[0]["masks"].shape == (3, 1, 64, 48) and outputs[0]["masks"].requires_grad
    targets = changed(outputs, masks=lambda masks: masks[:, 0] > 0.5)
    assert all(mask.any() for mask in targets[0]["masks"])
    evaluator = fed(outputs, targets, box_format="xyxy", iou_type="segm")
    assert computed(evaluator).map == pytest.approx(1)


def both_metrics(**options):
    real = torchmetrics.detection.MeanAveragePrecision(**options)
    return detval.training.MeanAveragePrecision(**options), real


def assert_agree(ours, real):
    assert list(ours) == list(real)
    for key, value in real.items():
        if isinstance(value, dict):
            assert_agree(ours[key], value)
        else:
            torch.testing.assert_close(ours[key], value, rtol=0, atol=1e-6, msg=str(key))


def scene_with_masks_and_boxes():
    predictions, targets = per_image(*detector_scene(images=5, iou_type="segm"))
    boxed = per_image(*detector_scene(images=5))[0]
    predictions = [p | b for p, b in zip(predictions, boxed, strict=True)]
    return [tensors(changed(side, boxes=corners)) for side in (predictions, targets)]


@pytest.mark.parametrize("area", [None, torch.zeros_like, torch.clone])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"class_metrics": True, "extended_summary": True},
        {"average": "micro", "class_metrics": True, "extended_summary": True},
        {"iou_type": "segm", "class_metrics": True, "extended_summary": True},
        {"iou_type": ("bbox", "segm"), "class_metrics": True},
        {"iou_thresholds": [0.4, 0.75], "rec_thresholds": [0.1, 0.5, 0.9]},
        {"max_detection_thresholds": [2, 1, 3], "backend": "faster_coco_eval"},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:Encountered more than")
def test_agrees_with_torchmetrics(options, area):
    predictions, targets = scene_with_masks_and_boxes()
    targets = changed(targets, area=area)
    ours, real = both_metrics(**options)
    ours.update(predictions[:3], targets[:3])
    real.update(predictions[:3], targets[:3])
    assert_agree(ours(predictions[3:], targets[3:]), real(predictions[3:], targets[3:]))
    assert_agree(ours.compute(), real.compute())


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("box_format", ["xywh", "cxcywh"])
def test_agrees_on_empty_sides_and_after_a_reset(box_format):
    predictions, targets = tensors(PREDICTIONS), tensors(TARGETS)

    def emptied(images):
        return changed(images, **dict.fromkeys(images[0].keys() - {"image_id"}, lambda x: x[:0]))

    ours, real = both_metrics(box_format=box_format, class_metrics=True)
    for sides in [
        (predictions, targets),
        (emptied(predictions), targets),
        (predictions, emptied(targets)),
    ]:
        for metric in (ours, real):
            metric.reset()
            metric.update(*sides)
        assert_agree(ours.compute(), real.compute())
    ours.reset()
    assert ours.compute()["map"] == -1


def test_where_torchmetrics_is_wrong():
    predictions, targets = scene_with_masks_and_boxes()

    def maps(predictions, targets, **options):
        return [metric(predictions, targets)["map"].item() for metric in both_metrics(**options)]

    once = maps(predictions, targets)[1]
    ours, real = maps(predictions + predictions[:1], targets + targets[:1])
    assert ours == pytest.approx(once, abs=1e-6) != real
    assert maps(predictions, targets, max_detection_thresholds=[1, 10, 300]) == [ours, -1]

    nothing = changed(predictions, **dict.fromkeys(["masks", "scores", "labels"], lambda x: x[:0]))
    assert maps(nothing, targets, iou_type="segm") == [0, -1]

    once = maps(predictions, targets, iou_type="segm")[1]
    background = {key: value[:0] for key, value in targets[0].items() if key != "image_id"}
    alarms = predictions[0] | {"image_id": 1}
    ours, real = maps([*predictions, alarms], [*targets, background], iou_type="segm")
    assert ours < real == once


def test_numpy_grids_give_the_evaluators_numbers():
    grids = {
        "iou_thresholds": np.linspace(0.5, 0.95, 10).tolist(),
        "rec_thresholds": np.linspace(0, 1, 101).tolist(),
    }
    metric = detval.training.MeanAveragePrecision("xywh", extended_summary=True, **grids)
    precision = metric(PREDICTIONS, TARGETS)["precision"].numpy()
    expected = detval.evaluate(GT, FOUND).precision
    np.testing.assert_array_equal(precision, np.nan_to_num(expected, nan=-1))


def test_behaves_as_a_metric():
    predictions, targets = scene_with_masks_and_boxes()
    create = detval.training.MeanAveragePrecision
    metrics = torchmetrics.MetricCollection(
        {"box": create(compute_on_cpu=True), "mask": create(iou_type="segm")}
    )
    metrics.update(predictions[:2], targets[:2])
    twins = [metrics.clone(), pickle.loads(pickle.dumps(metrics)), copy.deepcopy(metrics).half()]
    for twin in twins:
        twin.update(predictions[2:], targets[2:])
        assert twin.compute()["mask_map"] == create(iou_type="segm")(predictions, targets)["map"]
    with refusal("no 'labels'"):
        metrics["box"]([{}], [{}])
    assert metrics.compute()["box_map"] == create()(predictions[:2], targets[:2])["map"]
    metrics["box"].merge_state(twins[0]["box"])
    assert metrics["box"].compute()["map"] == create()(predictions, targets)["map"]
    assert not metrics.state_dict()


@pytest.mark.parametrize(
    "options",
    [
        {"box_format": "yxyx"},
        {"iou_type": "keypoints"},
        {"iou_type": ()},
        {"iou_thresholds": 0.5},
        {"rec_thresholds": [0.5, 0.1]},
        {"max_detection_thresholds": [100]},
        {"class_metrics": 1},
        {"average": "weighted"},
    ],
)
def test_refused_options(options):
    with refusal(*options):
        detval.training.MeanAveragePrecision(**options)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_detection_thresholds", [1, 2, 100]),
        ("iou_thresholds", [0.5]),
        ("rec_thresholds", [0.1, 0.9]),
        ("box_format", "cxcywh"),
        ("iou_type", ("bbox", "segm")),
    ],
)
def test_options_assigned_later_count(name, value):
    ours, real = both_metrics()
    for metric in (ours, real):
        setattr(metric, name, value)
        metric.update(*scene_with_masks_and_boxes())
    assert_agree(ours.compute(), real.compute())
    ours.box_format = "xywh"
    with refusal("changed after update"):
        ours.update([], [])


@pytest.mark.parametrize("own", ["XYWH", "XYXY", "CXCYWH"])
@pytest.mark.parametrize("stated", ["xyxy", "xywh", "yxyx", "cxcywh-normalised"])
def test_bounding_boxes_are_read_in_their_own_format(own, stated):
    from torchvision.ops import box_convert
    from torchvision.tv_tensors import BoundingBoxes

    def wrap(boxes):
        padded = torch.cat([box_convert(boxes, "xywh", own.lower()), torch.zeros(1, 4)])
        return BoundingBoxes(padded, format=own, canvas_size=(240, 320))

    def pad(values):
        return torch.cat([values, -torch.ones_like(values[:1])])

    sides = [
        changed(tensors(side), boxes=wrap, labels=pad, scores=pad, area=pad, iscrowd=pad)
        for side in (PREDICTIONS, TARGETS)
    ]
    sides[1] = [target | {"orig_size": [240, 320]} for target in sides[1]]
    result = computed(fed(*sides, box_format=stated))
    np.testing.assert_allclose(result.stats, detval.evaluate(GT, FOUND).stats, atol=1e-9)


def test_a_checkpoint_resumes_without_running_code(tmp_path):
    predictions, targets = scene_with_masks_and_boxes()

    def create():
        model = torch.nn.Linear(1, 1)
        model.metric = detval.training.MeanAveragePrecision(iou_type=("bbox", "segm"))
        model.metric.persistent(True)
        return model

    first, resumed = create(), create()
    first.metric.update(predictions[:3], targets[:3])
    torch.save(first.state_dict(), tmp_path / "checkpoint")
    resumed.metric.update(predictions[:1], targets[:1])
    resumed.metric.compute()
    resumed.load_state_dict(torch.load(tmp_path / "checkpoint", weights_only=True))
    assert_agree(resumed.metric.compute(), first.metric.compute())
    resumed.metric.set_dtype(torch.float16).update(predictions[3:], targets[3:])
    assert_agree(resumed.metric.compute(), create().metric(predictions, targets))
    resumed.metric.batches[0] = resumed.metric.batches[0][:-99]
    with refusal("damaged"):
        resumed.metric.update(predictions, targets)


@pytest.mark.parametrize("groups", [True, False, [["both", "boxes", "loose"]]])
def test_compute_groups(groups):
    predictions, targets = scene_with_masks_and_boxes()
    options = {
        "both": {"iou_type": ("bbox", "segm")},
        "boxes": {},
        "loose": {"iou_thresholds": [0.3]},
    }
    collections = [
        torchmetrics.MetricCollection(
            {name: both_metrics(**own)[side] for name, own in options.items()},
            compute_groups=groups,
        )
        for side in range(2)
    ]
    if isinstance(groups, list):  # the leader is the first in the list
        assert collections[0].compute_groups == {0: groups[0]}
    for collection in collections:
        collection.reset()
        collection.update(predictions[:2], targets[:2])
        collection.update(predictions[2:], targets[2:])
    assert_agree(*(collection.compute() for collection in collections))


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.metric = detval.training.MeanAveragePrecision("xywh")

    def forward(self, x):
        return x + 1


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_model_that_holds_the_metric_can_be_scripted():
    model = Model()
    for _ in ("empty", "filled"):
        assert torch.jit._script.script(model)(torch.ones(1)) == 2  # no longer public in torch 2.16
        model.metric.update(PREDICTIONS, TARGETS)


def test_states_merge_and_wrappers_work():
    create = detval.training.MeanAveragePrecision
    first, second, expected = create("xywh"), create("xywh"), create("xywh")(PREDICTIONS, TARGETS)
    first(preds=PREDICTIONS[:5], target=TARGETS[:5])
    second.update(PREDICTIONS[5:], TARGETS[5:])
    first.merge_state(second.metric_state)
    assert_agree(first.compute(), expected)
    tracker = torchmetrics.wrappers.MetricTracker(create("xywh"), maximize=True)
    tracker.increment()
    tracker.update(PREDICTIONS, TARGETS)
    assert_agree(tracker.compute(), expected)
    other = create("xyxy")
    other.update(PREDICTIONS[:1], TARGETS[:1])
    with refusal("differ in box_format"):
        first.merge_state(other)


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_to_coco_files_and_back(tmp_path, iou_type):
    metric, real = both_metrics(iou_type=iou_type)
    expected = metric(*scene_with_masks_and_boxes())
    metric.tm_to_coco(str(tmp_path / "run"))
    files = [str(tmp_path / f"run_{side}.json") for side in ("preds", "target")]
    for reader in (metric, real):
        again = detval.training.MeanAveragePrecision("xywh", iou_type)
        assert_agree(again(*reader.coco_to_tm(*files, iou_type=iou_type)), expected)


@pytest.mark.parametrize("key", ["boxes", "scores", "masks"])
def test_the_metric_goes_on_after_nan(key):
    predictions, targets = scene_with_masks_and_boxes()
    metric = detval.training.MeanAveragePrecision(iou_type=("bbox", "segm"))
    clean = metric.clone()(predictions, targets)
    predictions[0][key] = predictions[0][key] * torch.nan
    metric.update(predictions, targets)
    with pytest.warns(detval.InputWarning, match="NaN"):
        values = metric.compute()
    assert all(0 < values[name] < clean[name] for name in ("bbox_map", "segm_map"))


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_metric_pickled_by_a_release(release):
    path = Path(__file__).parents[1] / "stored" / release / "metric.pickle"
    metric = pickle.loads(path.read_bytes())
    metric._computed = None
    assert metric.compute()["map"].item() == pytest.approx(0.4099, abs=5e-5)
    metric.persistent(True)
    assert len(metric.state_dict()["batches"]) > 0
    metric.reset()
    assert metric(PREDICTIONS, TARGETS)["map"] > -1


def test_from_columns_and_boxes_that_have_their_own_format():
    tv_tensors = pytest.importorskip("torchvision.tv_tensors")
    boxes = tv_tensors.BoundingBoxes([[10, 10, 40, 30]], format="XYXY", canvas_size=(99, 99))
    given = {"image_id": [1], "category_id": [1], "bbox": boxes}
    assert detval.GroundTruth.from_columns(**given).boxes.tolist() == [[10, 10, 30, 20]]
    with refusal("box_format='xyxy'"):
        detval.Detections.from_columns(**given, score=[1])
