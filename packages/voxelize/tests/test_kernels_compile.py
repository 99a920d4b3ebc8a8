"""What real model sizes and extreme feature counts launch compiles for every chip."""

import pytest
import torch
from clouds import CENTER_POINT, POINT_PILLARS, SECOND, VAST

from driving_ops import voxelize

pytestmark = pytest.mark.kernel_compile

BY_SORT = {"locate_kernel", "slot_kernel", "assign_kernel", "describe_kernel"}
BY_HASH = {"locate_kernel", "insert_kernel", "look_up_kernel", "queue_kernel", "collect_kernel"}
SEGMENTS = {"prepare_kernel", "reduce_kernel"}


def points(features, dtype=torch.float32):
    return torch.empty(17_000, features, dtype=dtype, requires_grad=True)


def test_stages(backend, compile_kernels):
    def call():
        voxelize.dynamic_voxelize(points(5), *CENTER_POINT[:2], "ZYX")
        keys = voxelize.unique_voxel(voxelize.point_to_voxel(points(4), *SECOND[:2])).uni_voxels
        voxelize.voxel_to_point(keys, *SECOND[:2])

    names = compile_kernels(call, length=13_000)
    listing = "list_runs_kernel" if backend.kind == "cuda" else "offsets_kernel"
    assert names == {"locate_kernel", "mark_starts_kernel", listing, "decode_kernel"}


@pytest.mark.parametrize(
    ("features", "kind", "settings"),
    [
        (4, torch.float32, SECOND),
        (5, torch.float32, CENTER_POINT),
        pytest.param(5000, torch.bfloat16, SECOND, marks=pytest.mark.slow),
        pytest.param(4, torch.float32, (*SECOND[:2], 100, 100), marks=pytest.mark.slow),
        pytest.param(33, torch.float16, (*VAST, 5, 100), marks=pytest.mark.slow),
    ],
)
def test_hard_voxelize(backend, compile_kernels, features, kind, settings):
    def call():
        voxelize.hard_voxelize(points(features, kind), *settings, "ZYX").voxels.sum().backward()

    is_hashed = backend.kind == "cuda" and settings in (SECOND, CENTER_POINT)
    rows = {
        "copy_kernel" if backend.kind == "cuda" else "fill_kernel",
        "rows_kernel",
        "gather_kernel",
    }
    assert compile_kernels(call, length=100) == (BY_HASH if is_hashed else BY_SORT) | rows


def test_batch_mean(backend, compile_kernels):
    def call():
        voxelize.voxelize_batch([points(5)] * 2, *CENTER_POINT, "ZYX", reduce="mean")

    listing = BY_HASH | {"members_kernel"} if backend.kind == "cuda" else BY_SORT | {"cloud_kernel"}
    assert compile_kernels(call, length=9000) == listing | {"cloud_voxels_kernel", "reduce_kernel"}


@pytest.mark.parametrize(
    ("reduce_type", "features", "kind"),
    [
        ("max", 64, torch.float32),
        ("mean", 5, torch.float32),
        pytest.param("max", 1, torch.bfloat16, marks=pytest.mark.slow),
        pytest.param("sum", 1025, torch.float16, marks=pytest.mark.slow),
    ],
)
def test_dynamic_scatter(backend, compile_kernels, reduce_type, features, kind):
    def call():
        coors = torch.randint(12, (17_000, 4))
        voxelize.dynamic_scatter(points(features, kind), coors, reduce_type)[0].sum().backward()

    compiled = compile_kernels.inspect(call)
    if backend.kind == "cuda":
        grouping = {"pack_kernel", "mark_starts_kernel", "list_voxels_kernel"}
    else:
        grouping = {"pack_words_kernel", "mark_starts_kernel", "offsets_kernel"}
    counting = {"offsets_kernel"} if reduce_type == "mean" else set()
    assert {each.kernel for each in compiled} == grouping | counting | SEGMENTS | {"gather_kernel"}
    assert [(each.kernel, line) for each in compiled for line in each.scalar_warnings] == []


def test_pillar_scatter(compile_kernels):
    def call():
        nx, ny, _ = voxelize.grid_size(*POINT_PILLARS[:2])
        coors = torch.zeros(17_000, 4, dtype=torch.int32)
        voxelize.pillar_scatter(points(64, torch.float16), coors, 1, (ny, nx)).sum().backward()

    compiled = compile_kernels.inspect(call)
    gradient = {"transpose_kernel", "gather_kernel"}
    assert {each.kernel for each in compiled} == {"pillar_kernel"} | SEGMENTS | gradient
    assert [(each.kernel, line) for each in compiled for line in each.scalar_warnings] == []
