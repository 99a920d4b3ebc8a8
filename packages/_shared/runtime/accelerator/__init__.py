"""What the Ascend NPU and CUDA backends of every op share.

`jit`, `cells` and the `*_kernels` modules import Triton. The others can be imported without it.
"""
