"""The product for geometry, which must round as on the CPU before anything is added to it.

`launch` turns fusion off, but that is not enough from sm_100 on. There LLVM packs two float32
products into one instruction, and the assembler of Triton 3.6 fuses that with a packed sum anyway.
A product with 0, 1 or a power of two is exact, so `*` is safe there.
"""

import torch
import triton
import triton.language as tl

from .jit import jit, widen
from .kernel_types import Tile

# PTX means nothing to Ascend, to AMD, or to the interpreter, whose functions have another type.
_COMPILES_TO_PTX = tl.constexpr(
    "ascend" not in triton.backends.backends
    and torch.version.hip is None
    and isinstance(widen, triton.JITFunction)
)


@jit
def unfused_product(left: Tile, right: Tile) -> Tile:
    """`left * right`, never fused with a sum. Either may be a scalar, but not a Python number."""
    product = left * right
    if _COMPILES_TO_PTX and product.dtype == tl.float32:
        # LLVM cannot see into assembly, so it has nothing to pack.
        product = tl.inline_asm_elementwise(
            "mul.rn.f32 $0, $1, $2;",
            "=f,f,f",
            [left.to(tl.float32), right.to(tl.float32)],
            dtype=tl.float32,
            is_pure=True,
            pack=1,
        )
    elif _COMPILES_TO_PTX and product.dtype == tl.float64:
        # Nothing packs these, but a kernel that `may_fuse` would fuse them.
        product = tl.inline_asm_elementwise(
            "mul.rn.f64 $0, $1, $2;",
            "=d,d,d",
            [left.to(tl.float64), right.to(tl.float64)],
            dtype=tl.float64,
            is_pure=True,
            pack=1,
        )
    return product


@jit
def dot(ax: Tile, ay: Tile, bx: Tile, by: Tile) -> Tile:
    """Of the vectors a and b in the plane."""
    return unfused_product(ax, bx) + unfused_product(ay, by)


@jit
def cross(ax: Tile, ay: Tile, bx: Tile, by: Tile) -> Tile:
    """Of the vectors a and b in the plane."""
    return unfused_product(ax, by) - unfused_product(ay, bx)


@jit
def dot_3d(ax: Tile, ay: Tile, az: Tile, bx: Tile, by: Tile, bz: Tile) -> Tile:
    return dot(ax, ay, bx, by) + unfused_product(az, bz)
