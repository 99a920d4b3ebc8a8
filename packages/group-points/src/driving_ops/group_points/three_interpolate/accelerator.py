"""Interpolation on the NPU and CUDA."""
