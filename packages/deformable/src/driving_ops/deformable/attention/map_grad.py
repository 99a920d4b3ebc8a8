"""The gradient of `value` on CUDA and the NPU."""
