"""Sparse convolution as spconv and spconv-triton ship it."""

from functools import partial
from importlib import import_module

import backbones
import peers

from driving_ops_testing.bench.incumbent import Arguments, Incumbent, require
from driving_ops_testing.bench.timing import Call

# Over a whole backbone, as one library may use TF32 where another does not.
_TOLERANCE = 2e-2


def _spconv(call: Arguments) -> Call:
    require(not import_module("spconv.cppconstants").CPU_ONLY_BUILD, "CUDA kernels in this build")
    return peers.with_modules("spconv.pytorch", **vars(call))


def _spconv_triton(call: Arguments) -> Call:
    return peers.with_modules("spconv_triton.pytorch", **vars(call))


_on_cuda = partial(Incumbent, devices=["cuda"], replaces=backbones.convolve, tolerance=_TOLERANCE)
INCUMBENTS = [_on_cuda("spconv", bind=_spconv), _on_cuda("spconv-triton", bind=_spconv_triton)]
