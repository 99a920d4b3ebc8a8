"""What the Ascend NPU and CUDA backends of every op share.

`device`, `formats`, `grid_inputs`, `lanes`, `launch` and the `*tiling` modules need no Triton.
"""
