"""OpenPCDet as DrivingSDK's examples patch it: with an empty `__init__`, and two more names."""

import pytest

pytestmark = pytest.mark.integration

METRIC = "pcdet.datasets.kitti.kitti_object_eval_python"


@pytest.fixture
def run(python, write):
    for package in ("pcdet", "pcdet.utils", "pcdet.ops.iou3d_nms", METRIC):
        write(f"site/{package.replace('.', '/')}/__init__.py", "")
    write(f"site/{METRIC.replace('.', '/')}/rotate_iou.py", "")

    def script(text):
        write("script.py", text)
        return python("-m", "driving_ops.compat", "script.py").strip()

    return script


def test_numpys_aliases_come_without_the_version_module(run):
    assert run("import numpy, pcdet.utils; print(numpy.int, numpy.float)") == f"{int} {float}"


def test_nms_cpu_suppresses_rotated_boxes(run):
    script = """
        import torch
        from pcdet.ops.iou3d_nms import iou3d_nms_cuda

        boxes = torch.tensor([[0, 0, 0, 8, 1, 1, yaw] for yaw in (0, 0.01, 1.5)])
        keep = torch.LongTensor(3)
        print(keep[: iou3d_nms_cuda.nms_cpu(boxes, keep, 0.5)].tolist())
    """
    assert run(script) == "[0, 2]"


def test_rotate_iou_cpu_eval_divides_by_what_the_criterion_names(run):
    script = f"""
        import numpy as np
        from {METRIC}.rotate_iou import rotate_iou_cpu_eval

        box, query = np.array([[0.0, 0, 4, 2, 0]]), np.array([[2.0, 0, 2, 2, 0]])
        print(*(rotate_iou_cpu_eval(box, query, criterion).item() for criterion in (-1, 0, 1, 2)))
    """
    assert list(map(float, run(script).split())) == pytest.approx([0.2, 0.5, 0.25, 2])
