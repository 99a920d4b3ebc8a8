"""The NPU's gathers move whole rows, and aggregation pays next to nothing for hidden views.

Each limit is (vector instructions, accesses to single elements, waits) for a point on one level, a
little over what both compilers give. Attention needs four such accesses, to read its pixels' rows.
"""

import pytest
from gather_inputs import SIZES, aggregation_inputs, attention_inputs, seen_by_one_camera

from driving_ops.deformable import deformable_aggregation, multi_scale_deformable_attn


@pytest.mark.parametrize(
    ("sizes", "forward", "backward"),
    [
        ({"points": 8, "sizes": SIZES}, (1.9, 4.5, 0.09), (2.4, 4.6, 0.12)),
        ({"points": 1, "sizes": SIZES[:1], "depth": 256}, (16.5, 11, 0.95), (14.5, 12, 0.75)),
    ],
    ids=["attention", "as_a_convolution"],
)
def test_attention(instructions, sizes, forward, backward):
    inputs = attention_inputs(queries=128, **sizes)
    step = instructions(multi_scale_deformable_attn, *inputs)
    step.forward.assert_within(inputs[4].numel(), *forward)
    step.backward.assert_within(inputs[4].numel(), *backward)


def test_aggregation(instructions):
    inputs = seen_by_one_camera(aggregation_inputs(anchors=8, points=13, cameras=6, sizes=SIZES))
    step = instructions(deformable_aggregation, *inputs)
    step.forward.assert_within(8 * 13 * 4, 21, 12, 0.05)
    step.backward.assert_within(8 * 13 * 4, 34, 10.5, 4.5)
