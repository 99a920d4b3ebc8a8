"""A model that uses all four ops gets the same gradients from two processes as from one."""

import torch
from torch import distributed, multiprocessing, nn

from driving_ops.bev_pool import plan_splat, splat
from driving_ops.group_points import QueryAndGroup
from driving_ops.roiaware_pool3d import RoIAwarePool3d
from driving_ops.voxelize import dynamic_scatter, dynamic_voxelize, pillar_scatter

GRID = ([1.0, 1.0, 8.0], [-4.0, -4.0, -4.0, 4.0, 4.0, 4.0])


class Detector(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        # One layer ahead of each differentiable input, so that each gradient is seen alone.
        self.layers = nn.ModuleList(nn.Linear(3, 4) for _ in range(5))
        self.group, self.pool = QueryAndGroup(1.5, 8), RoIAwarePool3d(3, mode="avg")

    def forward(self, points):
        for_voxels, for_groups, for_boxes, depth, feat = (layer(points) for layer in self.layers)
        pillars, cells = dynamic_scatter(for_voxels, dynamic_voxelize(points, *GRID))
        frustum = (points * torch.linspace(0.5, 2, 4).view(4, 1, 1)).view(1, 1, 4, 1, -1, 3)
        results = (
            pillar_scatter(pillars, nn.functional.pad(cells, (1, 0)), 1, (8, 8)),
            self.group(points[None], points[None, :16], for_groups.T[None]),
            self.pool(torch.tensor([[0, 0, -2, 4, 3, 4, 0.5]]), points, for_boxes),
            splat(depth.T[None, None, :, None], feat[None, None, None], plan_splat(frustum, *GRID)),
        )
        return sum(result.square().mean() for result in results)


def cloud(rank):
    return 2 * torch.randn(300 + 50 * rank, 3, generator=torch.Generator().manual_seed(rank))


def train_step(rank, folder):
    store = f"file://{folder}/rendezvous"
    distributed.init_process_group("gloo", store, rank=rank, world_size=2)
    model = nn.parallel.DistributedDataParallel(Detector())
    model(cloud(rank)).backward()
    torch.save([parameter.grad for parameter in model.parameters()], folder / f"{rank}.pt")
    distributed.destroy_process_group()


def test_two_processes_get_the_single_process_gradients(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    multiprocessing.spawn(train_step, (tmp_path,), nprocs=2)
    model = Detector()
    ((model(cloud(0)) + model(cloud(1))) / 2).backward()
    expected = [parameter.grad for parameter in model.parameters()]
    assert all(gradient.abs().sum() > 0 for gradient in expected)
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / f"{rank}.pt"), expected)
