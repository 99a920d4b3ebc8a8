"""What the compilers make of the shared kernels."""

import pytest
import torch
from runtime.accelerator.rows import gather_rows, to_channels_last
from runtime.accelerator.segments import segment_max, segment_sum
from runtime.accelerator.sorting import group_by_key

from driving_ops_testing import compiled_code

pytestmark = pytest.mark.kernel_compile


@pytest.fixture
def compiled(compile_kernels):
    features, keys = torch.empty(1000, 80), torch.zeros(1000, dtype=torch.int32)

    def call():
        groups = group_by_key(keys, 200)
        segment_sum(features, *groups, weights=features, out=torch.empty(2, 80, 100))
        best, winners = segment_max(features, *groups)
        gather_rows(best, keys, fill=0.0, winners=winners)
        to_channels_last(features.view(1, 80, 1000))

    return compile_kernels.inspect(call)


@pytest.fixture
def on_npu(backend, request):
    if backend.kind != "npu":
        pytest.skip("reads the NPU's IR")
    return request.getfixturevalue("compiled")


@pytest.fixture
def on_910(on_npu):
    found = [each for each in on_npu if each.chip.startswith("Ascend910")]
    if not found:
        pytest.skip("only a 910's IR keeps its loops")
    return found


def pooling(compiled):
    found = [each for each in compiled if each.arguments.get("CHANNELS_FIRST")]
    assert found
    return found


def test_nothing_runs_as_scalar_code(on_npu):
    assert [(each.kernel, warning) for each in on_npu for warning in each.scalar_warnings] == []


def test_sixteen_row_copies_are_in_flight(on_910):
    for kernel in ("prepare_kernel", "reduce_kernel", "gather_kernel"):
        codes = [each.code for each in on_910 if each.kernel == kernel]
        assert min(min(compiled_code.row_copies_per_wait(code)) for code in codes) >= 16, kernel


def test_a_result_tile_is_written_once(on_910):
    for each in pooling(on_910):
        assert compiled_code.stores_per_task(each.code) == 1
        tile = each.arguments["SEGMENTS"] * each.arguments["CHANNELS"]
        if each.release == "1.0.0":
            assert compiled_code.largest_write_per_segment(each.code) < tile


def test_channels_first_tiles_move_128_bits_at_a_time(backend, request):
    if backend.kind != "cuda":
        pytest.skip("reads PTX")
    compiled = request.getfixturevalue("compiled")
    transposes = [each for each in compiled if each.kernel == "transpose_kernel"]
    assert transposes
    for each in transposes:
        assert compiled_code.access_bits(each.code, "ld") == {128}
    for each in transposes + pooling(compiled):
        assert compiled_code.access_bits(each.code, "st") == {128}
