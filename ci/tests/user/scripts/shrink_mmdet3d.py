"""All that is changed in a stock config of mmdet3d, for time, memory and want of a network."""

import re

from step_checks import override

PROPOSALS = 16


def without_downloads(config):
    config["load_from"] = None
    override(
        config["model"],
        init_cfg=lambda stock: None if "checkpoint" in (stock or {}) else stock,
    )


def shrink(config):
    _one_batch(config["train_dataloader"])
    _one_batch(config["test_dataloader"])
    used = [config[key] for key in ("model", "train_dataloader", "test_dataloader")]
    if "Seg" not in config["test_evaluator"]["type"]:
        _halve_ground(used)
    _halve_images(used[1:])
    override(
        config["model"],
        sampler=lambda stock: {**stock, "num": PROPOSALS},
        nms_post=PROPOSALS,
        sample_rate=1.0,  # the blocks in which a room is segmented do not overlap
        # Random weights give low scores.
        score_thr=lambda stock: None if stock is None else 0.0,
        score_threshold=0.0,
    )
    if config["model"]["type"] == "H3DNet":
        # It has no warm-up, and its first step would throw every box out of the room.
        config["optim_wrapper"]["optimizer"]["lr"] /= 100


def _one_batch(loader):
    loader.update(batch_size=1, num_workers=0, persistent_workers=False, num_batch_per_epoch=1)
    if loader["dataset"]["type"] == "SemanticKittiDataset":
        loader["dataset"]["indices"] = 2  # its converter lists every scan, on disk or not


def _halve_ground(settings):
    """Halves every range and grid along x and y. Cells keep their size."""

    def halved(bounds):
        return [bound if axis % 3 == 2 else bound / 2 for axis, bound in enumerate(bounds)]

    def fewer(cells):
        return cells if isinstance(cells, int) else [cells[0] // 2, cells[1] // 2, *cells[2:]]

    override(
        settings,
        point_cloud_range=halved,
        pc_range=halved,
        ranges=lambda anchors: list(map(halved, anchors)),
        grid_size=fewer,
        n_voxels=fewer,
        output_shape=fewer,
        sparse_shape=lambda shape: fewer(shape[::-1])[::-1],
    )


def _halve_images(loaders):
    def halved(size):
        return size // 2 if isinstance(size, int) else type(size)(map(halved, size))

    override(loaders, scale=halved, img_scale=halved, crop_size=halved)
    if loaders[0]["dataset"].get("box_type_3d") == "Camera":
        # These configs resize to the size on disk, by a transform that forgets the camera.
        override(loaders, type=lambda name: re.sub(r"^(mmdet\.)?Resize$", "Resize3D", name))
