"""Results that can be worked out on paper, most of them where a map ends."""

from math import inf, nan

import pytest
import torch
from op_inputs import trainable
from probes import by_aggregation, by_attention, by_convolution, each_probe, read

from driving_ops.deformable import (
    deform_conv2d,
    deformable_aggregation,
    multi_scale_deformable_attn,
)

MAP = [[1.0, 2.0], [3.0, 4.0]]
beyond_the_image = pytest.mark.parametrize("probe", [by_attention, by_convolution])


def test_attention_takes_a_batch_of_65(backend):
    value, locations, weights = backend.put(
        trainable(
            torch.tensor(MAP).view(1, 4, 1, 1).repeat(65, 1, 1, 1),
            torch.full((65, 1, 1, 1, 1, 2), 0.5),
            torch.ones(65, 1, 1, 1, 1),
        )
    )
    result = multi_scale_deformable_attn(value, [[2, 2]], [0], locations, weights)
    result.sum().backward()
    assert result.flatten().tolist() == weights.grad.flatten().tolist() == [2.5] * 65
    assert value.grad.flatten(1).tolist() == [[0.25] * 4] * 65
    assert locations.grad.flatten(1).tolist() == [[2, 4]] * 65


def test_aggregation_counts_only_points_strictly_inside_the_image(backend):
    places = [
        [0.5, 0.5],
        [1, 0.5],
        [0, 0.5],
        [0.5, 1],
        [0.5, 0],
        [2**-30, 0.25],
        [0.75, 1 - 2**-24],
    ]
    given = torch.tensor(MAP).view(1, 4, 1), torch.tensor(places).view(1, 7, 1, 1, 2)
    features, locations, weights = backend.put(trainable(*given, torch.ones(1, 7, 1, 1, 1, 1)))
    result = deformable_aggregation(features, [[[2, 2]]], [[0]], locations, weights)
    result.sum().backward()
    for found in (result, weights.grad):
        assert found.flatten().tolist() == pytest.approx([2.5, 0, 0, 0, 0, 0.5, 2])
    assert not locations.grad[0, 1:5].any()
    assert features.grad.flatten().tolist() == pytest.approx([0.75, 0.25, 0.25, 0.75])


def test_convolution_takes_each_taps_dy_before_its_dx(backend):
    image, weight, offset, mask = backend.put(
        torch.arange(1.0, 10).view(1, 1, 3, 3),
        torch.tensor([1.0, 10]).view(1, 1, 1, 2),
        torch.tensor([1, 0.5, 0, 0.25]).view(1, 4, 1, 1).expand(1, 4, 3, 2),
        torch.tensor([1, 0.5]).view(1, 2, 1, 1).expand(1, 2, 3, 2),
    )
    assert deform_conv2d(image, offset, weight, mask=mask)[0, 0, 0, 0].item() == 15.75


@each_probe
def test_a_pixels_centre_has_the_slope_towards_the_next_pixel(backend, probe):
    values, of_image, of_places, _ = read(backend, probe, MAP, [[0, 0], [1, 0], [0, 1], [1, 1]])
    assert values == [1, 2, 3, 4]
    assert of_image == [[1, 1], [1, 1]]
    assert of_places == [[1, 2], [-2, 2], [1, -3], [-4, -4]]


@beyond_the_image
def test_exactly_minus_one_reads_zero_but_has_a_slope(backend, probe):
    values, of_image, of_places, _ = read(backend, probe, MAP, [[-1, 0], [1, -1], [-1, -1]])
    assert (values, of_image) == ([0, 0, 0], [[0, 0], [0, 0]])
    assert of_places == [[1, 0], [0, 2], [0, 0]]


@beyond_the_image
def test_the_map_fades_out_over_one_pixel(backend, probe):
    places = [[-0.75, 0], [1.75, 1], [1, -0.5], [1.5, 1.5]]
    values, of_image, of_places, of_weights = read(backend, probe, MAP, places, [1, 1, 1, 2])
    assert (values, of_weights) == ([0.25, 1, 1, 2], [0.25, 1, 1, 1])
    assert of_image == [[0.25, 0.5], [0, 0.75]]
    assert of_places == [[1, 0.5], [-4, -1], [-1, 2], [-4, -4]]


@each_probe
@pytest.mark.parametrize(
    ("image", "value", "slopes"),
    [([[8]], 4.5, [-6, -6]), ([[8], [16]], 7.5, [-10, 6]), ([[8, 16]], 7.5, [6, -10])],
    ids=["1 x 1", "2 x 1", "1 x 2"],
)
def test_a_map_one_pixel_wide_or_high(backend, probe, image, value, slopes):
    values, _, of_places, _ = read(backend, probe, image, [[0.25, 0.25]])
    assert (values, of_places) == ([value], [slopes])


@each_probe
@pytest.mark.parametrize(("weight", "grad"), [(1, 1), (nan, 1), (inf, 1), (1, nan), (nan, -inf)])
def test_a_point_that_reaches_no_pixel_takes_no_part(backend, probe, weight, grad):
    """Whatever its weight and its result's gradient are. 2 is exactly the map's size."""
    lost = [2, -1 - 2**-10, 2.0**31, 2.0**32, -1e30, 3e38, inf, -inf, nan]
    places = [[0.5, 0.5], *([x, 0.5] for x in lost), *([0.5, y] for y in lost)]
    count = len(places) - 1
    values, of_image, of_places, of_weights = read(
        backend, probe, MAP, places, [1] + [weight] * count, [1] + [grad] * count
    )
    assert values == of_weights == [2.5] + [0] * count
    assert of_image == [[0.25, 0.25], [0.25, 0.25]]
    assert of_places == [[1, 2]] + [[0, 0]] * count


@each_probe
@pytest.mark.parametrize("poison", [inf, nan])
def test_pixels_that_no_point_reaches_are_not_read(backend, probe, poison):
    """They include the first and the last, and those next in memory to the ends of a line."""
    image = torch.full((8, 4), poison)
    image[1:3, 3], image[4:6, 0] = 4, 8
    places = [[3.25, 1.5], [-0.25, 4.5], [nan, nan], [-5, -5], [20, 20]]
    values, of_image, of_places, of_weights = read(backend, probe, image, places)
    assert values == of_weights == [3, 6, 0, 0, 0]
    assert of_places == [[-4, 0], [8, 0], [0, 0], [0, 0], [0, 0]]
    assert of_image == (0.375 * image.isfinite()).tolist()


@each_probe
def test_a_nan_weight_reaches_only_its_own_result_and_pixels(backend, probe):
    values, of_image, _, of_weights = read(
        backend, probe, torch.ones(2, 4), [[0.5, 0.5], [2.5, 0.5]], [nan, 1]
    )
    assert values == pytest.approx([nan, 1], nan_ok=True)
    assert of_image == [pytest.approx([nan, nan, 0.25, 0.25], nan_ok=True)] * 2
    assert of_weights == [1, 1]


def test_aggregation_ignores_the_fading_border_outside_the_image(backend):
    found = read(backend, by_aggregation, MAP, [[-0.75, 0], [1, 1.75]], [nan, 1], [1, nan])
    assert not any(torch.tensor(part).any() for part in found)
