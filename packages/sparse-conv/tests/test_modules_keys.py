"""Layers share a map by its `indice_key`, and never use one that does not fit."""

import copy
import pickle

import pytest
import torch
from networks import UNet, random_tensor
from torch.utils._python_dispatch import TorchDispatchMode

from driving_ops import sparse_conv as spconv
from driving_ops_testing.compare import assert_identical

pytestmark = pytest.mark.cpu_only
both_modes = pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])


def same(kernel_size=3, key="a", **sizes):
    return spconv.SubMConv3d(3, 3, kernel_size, indice_key=key, **sizes)


def down(stride=2):
    return spconv.SparseConv3d(3, 3, 3, stride, 1, indice_key="a")


def back(kernel_size=3):
    return spconv.SparseInverseConv3d(3, 3, kernel_size, "a")


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.names.append(func.__name__.partition(".")[0])
        return func(*args, **(kwargs or {}))


@both_modes
def test_a_map_is_built_once_and_unedited_sites_are_never_compared(mode):
    model = UNet().eval()
    with mode(), Calls() as calls:
        model(random_tensor())
    assert (calls.names.count("submanifold_map"), calls.names.count("conv_map")) == (1, 2)
    assert not {"equal", "eq"} & set(calls.names)


def test_two_branches_from_one_tensor_do_not_see_each_others_keys():
    x = random_tensor()
    results = same(3)(x), same((3, 1, 1))(x)
    assert [list(tensor.indice_dict) for tensor in (x, *results)] == [[], ["a"], ["a"]]


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (lambda: [same(), same((3, 1, 3))], r"kernel_size \[3, 1, 3\], got 'a', .* \[3, 3, 3\]"),
        (lambda: [same(), same(dilation=2)], r"dilation \[2, 2, 2\], got 'a', .* \[1, 1, 1\]"),
        (lambda: [same(), down()], "changes the sites, got 'a', whose map is of a submanifold"),
        (lambda: [same(), back()], "changes the sites, got 'a', whose map is of a submanifold"),
        (lambda: [down(), same()], "a submanifold layer, got 'a', whose map is of a layer that"),
        (lambda: [down(), down()], r"spatial_shape \[2, 3, 3\], got 'a', .* \[4, 5, 6\]"),
        (lambda: [down(), back(), down(1)], "with stride, padding"),
        (lambda: [down(), back(2)], r"kernel_size \[2, 2, 2\]"),
        (lambda: [same(key="b"), back()], r"earlier convolution .* among \['b'\], got 'a'"),
        (lambda: [same(), spconv.SparseConv3d(3, 3, 3, 1, 1), same()], r"sites, .* is for 30"),
    ],
)
def test_a_key_that_does_not_fit_is_refused(layers, message):
    with pytest.raises(ValueError, match=f"indice_key must name .*{message}"):
        spconv.SparseSequential(*layers())(random_tensor())


def edit_in_place(x):
    x.indices[:, 0] = 1 - x.indices[:, 0]
    return x


def reorder(x):
    x.indices = x.indices.flip(0)
    return x


@both_modes
@pytest.mark.parametrize(
    "edit", [edit_in_place, reorder, lambda x: copy.deepcopy(edit_in_place(x))]
)
@pytest.mark.parametrize(("first", "second"), [(same, same), (down, back)])
def test_other_sites_of_the_same_number_are_refused(mode, edit, first, second):
    with mode():
        x = edit(first()(random_tensor()))
        with pytest.raises(ValueError, match="before its indices were edited or replaced"):
            second()(x)


@pytest.mark.parametrize(("first", "second"), [(same, same), (down, back)])
@torch.no_grad()
def test_a_copy_of_the_same_sites_is_accepted(first, second):
    x, layer = first()(random_tensor()), second()
    expected = layer(x).features
    assert_identical(layer(pickle.loads(pickle.dumps(x))).features, expected)
    x.indices = x.indices.long()
    assert_identical(layer(x).features, expected)


def test_editing_the_original_sites_does_not_change_where_an_inverse_leads():
    x = random_tensor()
    original, coarse = x.indices.clone(), down()(x)
    edit_in_place(x)
    assert_identical(back()(coarse).indices, original)


def test_sites_may_be_edited_between_forward_and_backward():
    x, layer = random_tensor(), down()
    expected = torch.autograd.grad(layer(x).features.sum(), x.features)
    result = layer(x)
    result.indices[:, 1:] *= 2
    edit_in_place(x)
    assert_identical(torch.autograd.grad(result.features.sum(), x.features), expected)


def test_off_the_cpu_other_sites_are_checked_without_reading_them():
    """A meta tensor raises wherever a device would be waited for."""
    x = same().to("meta")(random_tensor(device="meta"))
    with Calls() as calls:
        same().to("meta")(reorder(x))
    assert "eq" in calls.names
