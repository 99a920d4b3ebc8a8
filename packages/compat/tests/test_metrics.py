"""The libraries' own metrics, on predictions whose score is known."""

from importlib import import_module

import definitions as theirs
import inputs
import numpy as np
import pytest
import torch
from mmdet3d.evaluation import IndoorMetric
from mmdet3d.structures import DepthInstance3DBoxes

MMDET3D = "mmdet3d.evaluation.functional.kitti_utils"
OPENPCDET = "pcdet.datasets.kitti.kitti_object_eval_python"


def imported(request, name):
    if name.startswith("pcdet"):
        request.getfixturevalue("openpcdet")
    return import_module(name)


@pytest.fixture(
    params=[
        f"{MMDET3D}.rotate_iou",
        f"{OPENPCDET}.rotate_iou",
        "pcdet.datasets.once.once_eval.iou_utils",
    ]
)
def rotate_iou(request):
    return imported(request, request.param).rotate_iou_gpu_eval


def test_the_four_criteria(rotate_iou):
    box, query = np.array([[0, 0, 4, 2, 0.5]]), np.array([[1, 0.5, 3, 2, 0.9]])
    found = [rotate_iou(box, query, criterion).item() for criterion in (-1, 0, 1, 2)]
    assert found == pytest.approx([0.291421, 0.526538, 0.394904, 3.159229], abs=2e-6)


def test_rows_are_boxes_and_columns_are_queries(agree, some, rotate_iou):
    def over_the_query(box, query):
        return theirs.bev_pair(query, box, mode="iof", turn=-1)

    agree(
        lambda *pair: rotate_iou(*(boxes.cpu().double().numpy() for boxes in pair), criterion=0),
        theirs.pairwise(over_the_query),
        *(inputs.bev_boxes(some(7)), inputs.bev_boxes(4)),
    )


def frame_of_a_car(index, turned_by=0.0):
    return {
        "name": np.array(["Car"]),
        **{name: np.zeros(1) for name in ("truncated", "occluded", "alpha")},
        "bbox": np.array([[100.0, 100, 200, 200]]),
        "dimensions": np.array([[4, 1.5, 1.7]]),
        "location": np.array([[index / 10, 1.7, 20]]),
        "rotation_y": np.array([index / 8 + turned_by]),
        "score": np.array([1 - index / 100]),
    }


@pytest.mark.integration
@pytest.mark.parametrize(
    ("library", "function", "key"),
    [
        (MMDET3D, "kitti_eval", "KITTI/Car_{}_AP40_moderate_strict"),
        (OPENPCDET, "get_official_eval_result", "Car_{}/moderate_R40"),
    ],
    ids=["mmdet3d", "OpenPCDet"],
)
def test_kitti(request, library, function, key):
    evaluate = getattr(imported(request, f"{library}.eval"), function)
    cars = [frame_of_a_car(index) for index in range(50)]
    for turned_by, expected in ((0, 100), (0.8, 0)):
        found = [frame_of_a_car(index, turned_by) for index in range(50)]
        scores = {name.lower(): ap for name, ap in evaluate(cars, found, ["Car"])[1].items()}
        assert [scores[key.format(view).lower()] for view in ("bev", "3d")] == [expected] * 2


def test_indoors():
    boxes = inputs.boxes(4) + 10 * torch.arange(4)[:, None] * torch.eye(7)[0]
    labelled = {"gt_bboxes_3d": DepthInstance3DBoxes(boxes), "gt_labels_3d": np.array([0, 0, 1, 1])}
    found = {
        "bboxes_3d": DepthInstance3DBoxes(boxes[:3]),
        "labels_3d": torch.tensor([0, 0, 1]),
        "scores_3d": torch.tensor([0.9, 0.8, 0.7]),
    }
    metric = IndoorMetric()
    metric.dataset_meta = {"classes": ["bed", "sofa"], "box_type_3d": "Depth"}
    metric.process({}, [{"pred_instances_3d": found, "eval_ann_info": labelled}])
    scores = metric.evaluate(1)
    assert (scores["bed_AP_0.50"], scores["sofa_AP_0.50"]) == (1, 0.5)
