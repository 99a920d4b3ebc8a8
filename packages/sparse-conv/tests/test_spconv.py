"""The modules against spconv's own, from its state dicts. Its rows come in another order."""

import inspect

import pytest
import torch
from networks import UNet, outcome, random_tensor, second_backbone

from driving_ops import sparse_conv as ours

theirs = pytest.importorskip("spconv.pytorch")  # after torch, so that it uses torch's threads
pytestmark = [pytest.mark.cpu_only, pytest.mark.integration]

LAYERS = [
    ("SubMConv", (3, 4, 3)),
    ("SubMConv", (3, 4, 3, 2, 1, 2)),
    ("SubMConv", (3, 4, 1, 2, 1)),
    ("SparseConv", (3, 4, 3, 2, 1)),
    ("SparseConv", (3, 4, 2, 1, 0, 2)),
    ("SparseConv", (3, 4, 1)),
    ("SparseConv", (3, 4, 1, 2)),
    ("SparseConvTranspose", (3, 4, 3, 2, 1)),
    ("SparseConvTranspose", (3, 4, 2, 2)),
    ("SparseConvTranspose", (3, 4, 3, 2, 0, 2)),
    ("SparseMaxPool", (2,)),
    ("SparseMaxPool", (3, 2, 1)),
]


@pytest.fixture(autouse=True)
def working_spconv(monkeypatch):
    """Its CPU threads race, and its backward pass asks for a CUDA stream."""
    monkeypatch.setattr(theirs.ops, "get_current_stream", lambda: 0)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def assert_same(build, x, training=True, atol=1e-5):
    original, port = build(theirs).train(training), build(ours).train(training)
    port.load_state_dict(original.state_dict())
    as_theirs = theirs.SparseConvTensor(x.features, x.indices, x.spatial_shape, x.batch_size)
    assert sorted(port(x).indices.tolist()) == sorted(original(as_theirs).indices.tolist())
    results = outcome(port, x), outcome(original, as_theirs)
    torch.testing.assert_close(*results, atol=atol, rtol=1e-4)
    torch.testing.assert_close(port.state_dict(), original.state_dict())


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize(("kind", "arguments"), LAYERS)
def test_a_layer(kind, arguments, axes):
    x = random_tensor(40, (5, 6, 7)[-axes:])
    x.features = x.features.abs()  # spconv's CPU pooling never goes below zero
    assert_same(lambda lib: getattr(lib, f"{kind}{axes}d")(*arguments), x)


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize("kind", ["SparseConv", "SparseConvTranspose"])
def test_an_inverse_layer(kind, axes):
    def build(lib):
        first = getattr(lib, f"{kind}{axes}d")(3, 4, 3, 2, indice_key="a")
        return lib.SparseSequential(first, getattr(lib, f"SparseInverseConv{axes}d")(4, 2, 3, "a"))

    assert_same(build, random_tensor(40, (5, 6, 7)[-axes:]))


@pytest.mark.parametrize("training", [True, False])
def test_the_second_backbone(training):
    """In float32 a ReLU may open on one side only, and move the gradients by more than rounding."""
    assert_same(second_backbone, random_tensor(400, (41, 24, 24), 4), training, atol=2e-3)


@pytest.mark.parametrize("training", [True, False])
def test_a_unet(training):
    assert_same(UNet, random_tensor(200, (9, 10, 11)), training, atol=1e-4)


@pytest.mark.parametrize("name", [name for name in ours.__all__ if name.startswith("S")])
def test_arguments_have_the_same_names_order_and_defaults(name):
    def arguments(lib):
        found = inspect.signature(getattr(lib, name).__init__).parameters.values()
        return [(each.name, each.kind, each.default) for each in found]

    assert arguments(ours) == arguments(theirs)


@pytest.mark.parametrize(("kind", "arguments"), LAYERS)
def test_a_seed_gives_the_same_new_layer(kind, arguments):
    def new(lib):
        torch.manual_seed(0)
        return getattr(lib, f"{kind}3d")(*arguments, indice_key="a")

    original, port = new(theirs), new(ours)
    torch.testing.assert_close(port.state_dict(), original.state_dict())
    names = """
        ndim in_channels out_channels kernel_size stride padding dilation output_padding groups
        subm transposed inverse conv1x1 indice_key name
    """
    expected = {name: value for name, value in vars(original).items() if name in names.split()}
    assert {name: getattr(port, name) for name in expected} == expected
