import dataclasses

import pytest
import torch
from runtime.accelerator import rows, segments, sorting

from driving_ops_testing.interpreter.compiler import CompileError

pytestmark = pytest.mark.kernel_compile


@pytest.mark.parametrize(
    ("channels", "feature_dtype"), [(1, torch.bfloat16), (80, torch.float32), (5000, torch.float16)]
)
def test_shared_kernels_compile(compile_kernels, channels, feature_dtype):
    features = torch.empty(1000, channels, dtype=feature_dtype)
    keys = torch.zeros(1000, dtype=torch.int32)

    def call():
        groups = sorting.group_by_key(keys, 200)
        segments.segment_sum(features, *groups, weights=features, channels_first=(2, 100))
        best, winners = segments.segment_max(features, *groups)
        segments.segment_sum(best, *groups, winners=winners)
        rows.gather_rows(best, keys, fill=0.0, winners=winners)
        rows.to_channels_last(rows.to_channels_first(features[None]))

    assert compile_kernels(call) == {"reduce_kernel", "gather_kernel", "transpose_kernel"}


def test_an_oversized_tile_fails_on_ascend(backend, compile_kernels, monkeypatch):
    if backend.kind != "npu":
        pytest.skip("CUDA spills an oversized tile instead")
    fitting = rows.tile_rows
    monkeypatch.setattr(
        rows,
        "tile_rows",
        lambda *args, **named: dataclasses.replace(fitting(*args, **named), tile_rows=512),
    )
    with pytest.raises(CompileError, match="ub overflow"):
        compile_kernels(lambda: rows.to_channels_first(torch.empty(1, 4096, 128)))
