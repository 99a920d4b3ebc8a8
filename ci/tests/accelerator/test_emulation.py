"""The emulated backends catch what they claim to catch."""

from dataclasses import dataclass

import pytest
import torch
from runtime.accelerator.device import device_limits
from runtime.accelerator.launch import launch
from runtime.accelerator.segment_tiling import tile_segments
from runtime.accelerator.segments import segment_sum
from runtime.accelerator.sorting import group_by_key, sort_into_groups
from runtime.accelerator.tiling import Split
from runtime.operator import Call, Operator

from driving_ops_testing.emulation.fixtures import HostCalls
from driving_ops_testing.emulation.state import STATE
from driving_ops_testing.emulation.torch_calls import on_device
from driving_ops_testing.tiling import assert_launched

pytestmark = [pytest.mark.accelerator_only, pytest.mark.usefixtures("emulated")]


def programs(count):
    return Split(count, count, 1)


def test_ops_reach_the_accelerator_implementation():
    @dataclass
    class Probe(Call):
        schema = "_which_backend(Tensor any) -> Tensor"
        any: torch.Tensor

        def check(self):
            pass

    probe = Operator(Probe)
    probe.on_accelerator(lambda call: torch.ones_like(call.any))
    assert probe(torch.zeros(1)).item() == 1


def test_an_unwritten_element_shows(kernels):
    result = torch.empty(4)
    launch(kernels.number_programs, programs(3), result=result, stride=1)
    assert result[:3].tolist() == [0, 1, 2]
    assert result[3].isnan()


def test_integer_sums_keep_their_width(kernels):
    values = torch.tensor([1, 2, 3, 4], dtype=torch.int32)
    launch(kernels.sum_pairs, programs(1), values=values)
    assert values.tolist() == [3, 7, 3, 4]


def test_two_programs_writing_one_element_fail(kernels):
    with pytest.raises(AssertionError, match="depends on the order"):
        launch(kernels.number_programs, programs(2), result=torch.empty(1), stride=0)


def test_a_store_past_the_end_fails(kernels):
    with pytest.raises(AssertionError, match="out-of-bounds store"):
        launch(kernels.number_programs, programs(3), result=torch.empty(2), stride=1)


def test_a_torch_call_with_an_index_outside_fails():
    with pytest.raises(AssertionError, match="a device aborts"):
        torch.ones(2).index_select(0, torch.tensor([2]))


@pytest.mark.parametrize("sort", [torch.sort, torch.argsort, lambda values: values.topk(2)])
def test_a_sort_that_may_reorder_ties_fails(sort):
    with pytest.raises(AssertionError, match="orders ties at random"):
        sort(torch.ones(3))


def test_what_only_an_npu_forbids_fails_only_there(backend, kernels):
    values, index = torch.ones(4), torch.tensor([0, -1, 3, 1])
    faults = {
        "vector cores": lambda: launch(
            kernels.number_programs, programs(73), result=torch.ones(73), stride=1
        ),
        "float64": lambda: launch(
            kernels.number_programs, programs(1), result=values.double(), stride=1
        ),
        "sort_keys": lambda: index.sort(stable=True),
        "`cumsum` runs on the NPU's slow AI CPU": lambda: index.cumsum(0),
        "`searchsorted` runs on the NPU's slow AI CPU": lambda: torch.searchsorted(values, values),
    }
    for message, fault in faults.items():
        if backend.kind == "npu":
            with pytest.raises(AssertionError, match=message):
                fault()
        else:
            fault()


def test_the_log_sees_launches_and_synchronisations(device_log):
    keys = torch.zeros(3, dtype=torch.int32)
    segment_sum(torch.ones(3, 0), *sort_into_groups(keys, 2))
    assert device_log.launches == []
    result = segment_sum(torch.ones(3, 1), *sort_into_groups(keys, 2))
    assert (len(device_log.launches), device_log.synchronisations) == (2, [])
    assert int(result[0]) == 3
    assert device_log.synchronisations == ["__int__"]


def test_a_reduction_launches_its_plan(device_log):
    rows = torch.ones(3, 130)
    segment_sum(rows, *group_by_key(torch.zeros(3, dtype=torch.int32), 300))
    plan = tile_segments(300, 3, 130, rows.dtype, device_limits(rows.device), with_winners=False)
    tile = {"SEGMENTS": plan.tile.tile_rows, "CHANNELS": plan.tile.tile_channels}
    assert_launched(device_log.launches[-1], plan.tile.split, **tile)


def test_host_calls_are_launches_and_torch_calls_that_compute(kernels):
    issued = []
    with STATE.changed(issued=issued), on_device():
        result = torch.empty(2, 2).view(4)
        launch(kernels.number_programs, programs(4), result=result, stride=1)
        result.to(torch.float32).add(1)
    assert issued == ["number_programs", "aten::add.Tensor"]
    HostCalls(issued, []).assert_within(2)
    with pytest.raises(AssertionError, match="over 1 calls backward"):
        HostCalls(issued, issued).assert_within(2, 1)


@pytest.mark.parametrize("copy", [torch.Tensor.half, torch.Tensor.flatten, torch.Tensor.contiguous])
def test_a_view_that_has_to_copy_is_a_host_call(copy):
    issued, strided = [], torch.ones(2, 3).T
    with STATE.changed(issued=issued), torch.inference_mode(), on_device():
        copy(strided)
    assert len(issued) == 1
