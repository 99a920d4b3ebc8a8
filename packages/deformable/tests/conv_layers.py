"""Kinds of convolution, as arguments of `for_convolution`: its sizes, and its window."""

import pytest

_LAYERS = {
    "3 x 3": ({"kernel": (3, 3)}, {"padding": 1}),
    "1 x 1": ({"kernel": (1, 1)}, {}),
    "strided": ({"size": (7, 8)}, {"stride": (2, 3), "padding": (1, 0)}),
    "dilated": ({"size": (5, 6)}, {"dilation": (2, 3), "padding": (1, 2)}),
    "one output": ({"size": (3, 2)}, {}),
    "weight groups": ({"groups": 2}, {}),
    "offset groups": ({"offset_groups": 4}, {}),
    "crossing groups": ({"channels": (12, 6), "groups": 3, "offset_groups": 2}, {}),
    "depthwise": ({"channels": (4, 8), "groups": 4, "offset_groups": 4}, {}),
}
each_layer = pytest.mark.parametrize(("sizes", "window"), _LAYERS.values(), ids=list(_LAYERS))
