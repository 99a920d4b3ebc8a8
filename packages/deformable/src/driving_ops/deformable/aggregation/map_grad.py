"""The gradient of `features` on CUDA and the NPU."""
