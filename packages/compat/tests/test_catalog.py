"""What `--list` says, against what the libraries export."""

from operator import attrgetter

import mx_driving
import pytest
import spconv.pytorch
import torch_scatter
from mmcv import ops

from driving_ops.compat import catalog

# mmcv writes these in PyTorch, so they need nothing from us.
NO_BINARY = """
    Conv2d ConvTranspose2d Linear MaxPool2d conv2d conv_transpose2d CornerPool CrissCrossAttention
    GroupAll point_sample rel_roi_point_to_rel_img_point SimpleRoIAlign scatter_nd SparseConvTensor
    SparseModule SparseSequential get_compiler_version get_compiling_cuda_version
"""


def names(library, missing):
    sources = catalog.OPS[library].items()
    chosen = [names for source, names in sources if (source == catalog.MISSING) == missing]
    return " ".join(chosen).split()


def test_each_op_of_mmcv_is_listed_once():
    listed = [*names("mmcv", False), *names("mmcv", True), *NO_BINARY.split()]
    assert sorted(listed) == sorted(ops.__all__)


def test_driving_sdks_names_are_served_or_missing_as_listed():
    ours = {
        name
        for name, value in vars(mx_driving).items()
        if callable(value) and name != "__getattr__" and value.__module__ != "mx_driving"
    }
    assert ours == set(names("mx_driving", False))
    for name in names("mx_driving", True):
        with pytest.raises(NotImplementedError, match=name):
            getattr(mx_driving, name)()


def test_spconvs_names_are_served_or_missing_as_listed():
    for name in names("spconv", False):
        assert attrgetter(name)(spconv.pytorch).__module__.startswith("driving_ops")
    for name in names("spconv", True):
        with pytest.raises(NotImplementedError, match=name):
            attrgetter(name)(spconv.pytorch)()


def test_torch_scatters_names_are_served_or_missing_as_listed():
    served, missing = names("torch_scatter", False), names("torch_scatter", True)
    assert sorted(served + missing) == sorted(torch_scatter.__all__)
    assert all(getattr(torch_scatter, name).__module__.startswith("driving_ops") for name in served)
