import math

import pytest
import torch
from runtime.accelerator.launch import launch
from runtime.accelerator.tiling import Split

pytestmark = pytest.mark.accelerator_only

LOW, END, SIZE, CELLS = -76.8, 76.8, 0.32, 480


def x_cells(kernels, points, trunc):
    result = points.new_empty(len(points), dtype=torch.int32)
    launch(
        kernels.cells_of_a_cube,
        Split(1, 1, 1),
        result=result,
        points=points,
        count=len(points),
        low=LOW,
        end=END,
        size=SIZE,
        cells=CELLS,
        TRUNC=trunc,
    )
    return result


@pytest.mark.parametrize("trunc", [False, True])
def test_cells_on_every_border_match_torch(backend, kernels, trunc):
    borders = LOW + SIZE * torch.arange(-2, CELLS + 2)
    odd = torch.tensor([LOW - 0.9 * SIZE, 76.799995, math.nan, math.inf, -math.inf, 1e30, 0, 0])
    x = torch.cat([borders, borders.nextafter(borders - 1), odd])
    points = torch.stack([x, torch.zeros_like(x), torch.zeros_like(x)], 1)
    points[-2, 1], points[-1, 2] = 77.0, math.nan
    positions = (points - LOW) / torch.full_like(points, SIZE)
    inside = (positions > -1 if trunc else points >= LOW) & (points < END)
    expected = torch.where(inside.all(1), positions[:, 0].clamp(0, CELLS - 1), -1).int()
    assert torch.equal(x_cells(kernels, points.to(backend.device), trunc).cpu(), expected)


@pytest.mark.kernel_compile
def test_cells_compile_to_exact_arithmetic(compile_kernels, kernels):
    assert compile_kernels(lambda: x_cells(kernels, torch.ones(9, 3), False)) == {"cells_of_a_cube"}
