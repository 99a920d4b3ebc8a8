"""No NPU kernel of the convolution or of pooling works an element at a time.

Each limit is (vector instructions, accesses to single elements, waits) for an entry of the table, a
little over what both compilers give. A gather needs one such access, to read the entry.
"""

import pytest
from raw_tables import convolve, max_pool, random_table
from scenes import leaves

ROWS = 1024


@pytest.mark.parametrize(
    ("channels", "forward", "backward"),
    [
        ((4, 16), (0.35, 1.2, 0.055), (0.7, 2.4, 0.12)),
        ((64, 64), (0.72, 1.3, 0.11), (1.5, 2.6, 0.23)),
    ],
    ids=str,
)
def test_convolution(instructions, channels, forward, backward):
    table, (inputs, outputs) = random_table(27, ROWS), channels
    given = leaves((ROWS, inputs), (outputs, 27, inputs), (outputs,))
    step = instructions(lambda f, w, b: convolve(f, w, table, b), *given)
    step.forward.assert_within(27 * ROWS, *forward)
    step.backward.assert_within(27 * ROWS, *backward)


def test_max_pool(instructions):
    table = random_table(8, ROWS)
    step = instructions(lambda rows: max_pool(rows, table), *leaves((ROWS, 64)))
    step.forward.assert_within(8 * ROWS, 2.6, 1.6, 0.23)
    step.backward.assert_within(8 * ROWS, 0.9, 2.5, 0.23)
