"""The transposed gather's plans cover their work, in bounded memory and few calls."""

from importlib import import_module
from itertools import product

import pytest
import torch
from transposes import for_aggregation, for_attention

from driving_ops.deformable.bilinear import transpose_tiling as tiling
from driving_ops_testing.chips import CHIPS
from driving_ops_testing.emulation.state import STATE, DeviceLog
from driving_ops_testing.tiling import CHANNEL_COUNTS, assert_fits

BEVFORMER_SIZES = (116, 200), (58, 100), (29, 50), (15, 25)
BEVFORMER = tiling.Layout(
    queries=9600, heads=8, repeats=1, views=4, run=8, view_levels=1, groups=1, depth=32,
    pixels=30_825,
)  # fmt: skip
SPARSEDRIVE = tiling.Layout(
    queries=900, heads=1, repeats=13, views=6, run=1, view_levels=4, groups=8, depth=32,
    pixels=89_760,
)  # fmt: skip
MOST_SCRATCH = 300e6


@pytest.mark.parametrize("chip", CHIPS, ids=str)
def test_tiles_cover_a_group_and_fit(chip):
    for depth, dtype in product((*CHANNEL_COUNTS, 32, 80), (torch.float16, torch.float32)):
        tiles = tiling.tile_sums(depth, dtype, torch.float32, chip)
        assert 0 <= tiles.channel_tiles * tiles.channels - depth < tiles.channels
        assert depth % tiles.alignment == 0
        assert tiles.chunk_rows.bit_count() == tiles.pixels.bit_count() == 1
        for rows in (tiles.chunk_rows, tiles.steps * tiles.pixels):
            assert_fits(rows * tiles.channels * 4, chip)


def test_a_map_has_keys_for_the_squares_of_any_level_and_their_end():
    for pixels in (1, 126, 127, 128, 1000):
        most = max((height + 1) * (pixels // height + 1) for height in range(1, pixels + 1))
        assert most < BEVFORMER._replace(pixels=pixels).map_keys


@pytest.mark.parametrize("layout", [BEVFORMER, SPARSEDRIVE], ids=["BEVFormer", "SparseDrive"])
def test_a_models_passes_bound_its_scratch_and_its_keys(layout):
    for batch, most_keys in product((1, 6, 7, 1000), (2**22 + 2**20, 2**31 - 1)):
        samples = tiling.samples_per_pass(batch, layout, torch.float32, most_keys)
        assert samples * tiling.scratch_bytes(layout, torch.float32) < MOST_SCRATCH
        assert samples * layout.keys <= most_keys
    assert tiling.samples_per_pass(6, layout, torch.float32, 2**24) > 1


@pytest.mark.parametrize("sizes", [{"queries": 2**21}, {"pixels": 2**25}], ids=str)
def test_a_sample_that_int32_cannot_index_is_refused(sizes):
    with pytest.raises(ValueError, match="of a sample must be at most"):
        tiling.samples_per_pass(1, BEVFORMER._replace(**sizes), torch.float32, 2**31 - 1)


@pytest.mark.parametrize("make", [for_attention, for_aggregation])
def test_the_scratch_that_kernels_are_given_is_within_the_plans(emulated, monkeypatch, make):
    case, scratch = make([(20, 30), (9, 9)], batch=3, queries=64, points=8, depth=32), {}
    monkeypatch.setattr(tiling, "SCRATCH_BYTES", 700_000)

    def note(kernel, split, **arguments):
        for name in {"keys", "order", "offsets", "rows", "shares", "chunk_sums"} & set(arguments):
            scratch[name] = max(scratch.get(name, 0), arguments[name].untyped_storage().nbytes())

    for module in ("transpose", "transpose_sort"):
        monkeypatch.setattr(import_module(f"..{module}", tiling.__name__), "launch", note)
    case.alone()
    assert len(scratch) == 6
    assert tiling.SCRATCH_BYTES / 3 < sum(scratch.values()) <= tiling.SCRATCH_BYTES


@pytest.mark.accelerator_only
def test_bevformer_bases_scratch_on_a_device(backend):
    if backend.emulated:
        pytest.skip("needs a device's allocator")
    case = backend.put(
        for_attention(BEVFORMER_SIZES, batch=6, queries=9600, heads=8, points=8, depth=32)
    )
    device = torch.get_device_module(backend.device)
    device.reset_peak_memory_stats()
    before = device.memory_allocated()
    result = case.alone()
    assert device.max_memory_allocated() - before - result.nbytes < MOST_SCRATCH


@pytest.mark.parametrize("make", [for_attention, for_aggregation])
def test_no_wait_and_no_new_variant_for_other_sizes(emulated, make):
    logs = DeviceLog(), DeviceLog()
    cases = make([(3, 5)]), make([(40, 9), (1, 1), (2, 2)], batch=2, queries=301, points=3)
    for log, case in zip(logs, cases, strict=True):
        with STATE.changed(log=log, dry_run=True):
            case.alone()
        assert not log.synchronisations
    first, second = ([each.variant(CHIPS[0]) for each in log.launches] for log in logs)
    assert first == second


@pytest.mark.parametrize("make", [for_attention, for_aggregation])
def test_host_calls(host_calls, backend, make):
    calls = host_calls(make([(3, 5)], depth=32).alone)
    calls.assert_within(7 if backend.kind == "cuda" else 9)
