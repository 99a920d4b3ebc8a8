"""What a kernel's parameters are. Triton sees one type in all of them: the names are for readers.

A number that the host passes is a `tl.int32`, `tl.int64` or `tl.float32`, and one that is fixed at
compile time is a `tl.constexpr`.
"""

from typing import TypeAlias

import triton.language as tl

# The address of an element in global memory. The host passes a tensor for it.
Pointer: TypeAlias = tl.tensor
# The same, or None, which removes the code that uses it. Triton cannot read `Pointer | None`.
OptionalPointer: TypeAlias = tl.tensor
# One number, the same for the whole program.
Scalar: TypeAlias = tl.tensor
# A vector or matrix of numbers or of truth values, held on chip.
Tile: TypeAlias = tl.tensor
# A tile of addresses.
Pointers: TypeAlias = tl.tensor
