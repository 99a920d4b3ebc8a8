"""The first two scans of SemanticKITTI's first sequences to train and to validate on, simulated."""

import numpy as np
import torch
from scenery import file_in

from driving_ops_testing import simulation

CAR, ROAD, BUILDING, VEGETATION = 10, 40, 50, 70


def write_semantickitti(root):
    street = simulation.street()
    classes = np.where(street.solids[:, 5] > 4, BUILDING, VEGETATION)
    classes[0], classes[-2 * len(street.cars) :] = ROAD, CAR  # a car is two solids
    for frame in (0, 1):
        azimuths = torch.arange(-180, 180, 1.5) + frame / 2
        xyz, hit = simulation.scan(street.solids, torch.linspace(-24, 3, 32), azimuths)
        points = torch.column_stack([xyz, street.colours[hit].mean(1)]).numpy()
        for sequence in ("sequences/00", "sequences/08"):
            points.tofile(file_in(root, f"{sequence}/velodyne/{frame:06}.bin"))
            labels = classes[hit.numpy()].astype(np.uint32)
            labels.tofile(file_in(root, f"{sequence}/labels/{frame:06}.label"))
