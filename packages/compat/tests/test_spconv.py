"""spconv's layers on CPU tensors, without `--cpu`, against dense convolutions."""

import pytest

pytestmark = pytest.mark.integration

SCRIPT = """
    import {first}, torch
    import spconv.pytorch as spconv
    from torch.nn.functional import conv3d, max_pool3d

    torch.manual_seed(0)
    torch.set_num_threads(2)
    cells = torch.nn.functional.pad((torch.rand(34, 34, 34) < 0.5).nonzero().int(), (1, 0))
    features = torch.rand(len(cells), 16, requires_grad=True)

    def check(layer, dense_form):
        sparse = spconv.SparseConvTensor(features, cells, [34] * 3, 1)
        dense = dense_form(sparse.dense()).permute(0, 2, 3, 4, 1)
        for _ in range(5):  # a race does not strike every time
            result = layer(sparse)
            pair = result.features, dense[tuple(result.indices.long().T)]
            torch.testing.assert_close(*pair, atol=1e-4, rtol=1e-4)
            if layer.training:
                grads = [torch.autograd.grad(x.sum(), features, retain_graph=True) for x in pair]
                torch.testing.assert_close(*grads, atol=1e-4, rtol=1e-4)

    for layer in (spconv.SubMConv3d(16, 16, 3), spconv.SparseConv3d(16, 16, 3, 2, 1)):
        weight = layer.weight.permute(0, 4, 1, 2, 3)
        for training in (True, False):
            check(layer.train(training), lambda x: conv3d(x, weight, layer.bias, layer.stride, 1))
    check(spconv.SparseMaxPool3d(2, 2), lambda x: max_pool3d(x, 2))
    assert torch.get_num_threads() == 2
"""


@pytest.mark.parametrize("first", ["torch", "spconv.utils"])
def test_two_threads_give_the_right_rows(python, write, first):
    """Whether torch or spconv's binary is loaded first decides whose OpenMP runs spconv's loops."""
    write("layers.py", SCRIPT.format(first=first))
    python("-m", "driving_ops.compat", "layers.py")
