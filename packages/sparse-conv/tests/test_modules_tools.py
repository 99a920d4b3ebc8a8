"""A whole network under torch's tools."""

import copy
import io

import pytest
import torch
from networks import UNet, outcome, random_tensor
from torch import distributed, nn
from torch.utils.checkpoint import checkpoint

from driving_ops import sparse_conv as spconv
from driving_ops_testing.compare import assert_identical

pytestmark = pytest.mark.integration


@pytest.fixture
def model(backend):
    torch.compiler.reset()
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=torch.__version__ < "2.10"):
        yield UNet().to(backend.device)


@pytest.fixture
def scene(backend):
    return lambda count=40: random_tensor(count, device=backend.device)


def test_copies_and_pickles_give_the_same_and_hold_no_map(model, scene):
    x, keys = scene(), list(model.state_dict())
    expected = outcome(model, x)
    torch.save(model, file := io.BytesIO())
    assert b"sparse_conv.modules" not in file.getvalue()
    assert b"Map" not in file.getvalue()
    assert list(model.state_dict()) == keys
    for other in (
        copy.deepcopy(model),
        torch.load(io.BytesIO(file.getvalue()), weights_only=False),
    ):
        assert_identical(outcome(other, x), expected)


def test_autocast(backend, model, scene):
    x = scene()
    expected = model(x).dense()
    with torch.autocast(backend.device.type, torch.bfloat16):
        result, gradients = outcome(model, x)
    assert result.dtype == torch.bfloat16
    assert {gradient.dtype for gradient in gradients} == {torch.float32}
    torch.testing.assert_close(result.float(), expected, atol=0.05, rtol=0.05)


def test_checkpointing_a_part_that_takes_and_leaves_maps(model, scene):
    def recomputing(x):
        skip = model.stem(x)
        summed = checkpoint(model.down_and_up, skip, use_reentrant=False) + skip
        return checkpoint(model.head, summed, use_reentrant=False)

    x = scene()
    assert_identical(outcome(model, x, recomputing), outcome(model, x))


@pytest.mark.cpu_only
@pytest.mark.parametrize("options", [{}, {"find_unused_parameters": True}, {"static_graph": True}])
def test_distributed_training_of_a_model_that_returns_a_sparse_tensor(
    model, scene, options, tmp_path, monkeypatch
):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        alone = copy.deepcopy(model)
        wrapped = nn.parallel.DistributedDataParallel(model, **options)
        for x in (scene(), scene(0), scene()):
            for network in (wrapped, alone):
                network(x).features.square().sum().backward()
            assert_identical(*([p.grad for p in net.parameters()] for net in (model, alone)))
    finally:
        distributed.destroy_process_group()


@pytest.mark.parametrize(
    "compiler",
    ["aot_eager", pytest.param("inductor", marks=[pytest.mark.inductor, pytest.mark.slow])],
)
def test_compiles_to_one_graph(model, scene, compiler):
    compiled = torch.compile(model, fullgraph=True, dynamic=True, backend=compiler)
    for x in (scene(40), scene(50)):
        results = outcome(model, x, compiled), outcome(model, x)
        torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.slow
def test_a_part_compiled_with_graph_breaks_takes_and_leaves_maps(model, scene):
    x, partly = scene(), copy.deepcopy(model)
    partly.down_and_up.compile(backend="eager")
    assert_identical(outcome(partly, x), outcome(model, x))


def test_a_tensor_without_sites_is_made_and_used_in_one_graph(backend, model):
    def first_block(features, indices):
        return model.down_and_up[0](
            spconv.SparseConvTensor(features, indices, [4, 4, 4], 1)
        ).dense()

    inputs = backend.put(torch.zeros(0, 4), torch.zeros(0, 4, dtype=torch.int32))
    result = torch.compile(first_block, fullgraph=True, backend="eager")(*inputs)
    assert_identical(result, torch.zeros(1, 5, 2, 2, 2))


def test_a_compiled_layer_gives_nan_for_sites_that_are_not_its_maps(backend, scene):
    layer = spconv.SubMConv3d(3, 3, 3, indice_key="a").to(backend.device)

    def twice(x, rows):
        x = layer(x)
        x.indices = x.indices[rows]
        return layer(x).features

    compiled = torch.compile(twice, fullgraph=True, backend="eager")
    x, rows = scene(), torch.arange(40, device=backend.device)
    assert_identical(compiled(x, rows), layer(layer(x)).features)
    assert compiled(x, rows.flip(0)).isnan().all()


@pytest.mark.parametrize("strict", [False, True])
def test_exports_with_sparse_tensors_in_and_out(model, scene, strict):
    rows = {0: torch.export.Dim("rows", min=2, max=10**6)}
    example = scene()
    example.features = example.features.detach()
    sizes = ([rows, rows, {}],)
    program = torch.export.export(model.eval(), (example,), dynamic_shapes=sizes, strict=strict)
    torch.export.save(program, file := io.BytesIO())
    x = scene(55)
    result = torch.export.load(io.BytesIO(file.getvalue())).module()(x)
    assert isinstance(result, spconv.SparseConvTensor)
    assert_identical(result.dense(), model(x).dense())
