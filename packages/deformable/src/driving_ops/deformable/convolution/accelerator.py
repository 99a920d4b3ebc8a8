"""On CUDA and the NPU, the convolution runs attention's Triton kernels; see columns.py."""

from . import function

function.convolution.on_accelerator(function.Convolution.on_any_device)
function.convolution_grads.on_accelerator(function.ConvolutionGrads.on_any_device)
