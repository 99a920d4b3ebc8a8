"""Takes a training step and a prediction with a config of OpenPCDet's.

Run it in the checkout's `tools`, with PYTHONPATH=.:..
"""

import argparse
import sys
from pathlib import Path

import torch
from pcdet.config import cfg, cfg_from_yaml_file
from pcdet.datasets import build_dataloader
from pcdet.models import build_network, load_data_to_gpu, model_fn_decorator
from pcdet.utils.common_utils import create_logger, set_random_seed
from step_checks import StepWatch, check_prediction, override, refuse_downloads
from tqdm import tqdm
from train_utils.optimization import build_optimizer, build_scheduler
from train_utils.train_utils import train_one_epoch

SIDE = 19.2  # metres, which every config's voxels and strides divide
DSVT_CELLS = 60  # along that side
IMAGE_SHRINK = 4


def untrained_deeplab(stock_path):
    """A checkpoint with only the layer that the loader looks for, so the rest stays random."""
    path = Path(stock_path).with_name("untrained_deeplab.pth")
    path.parent.mkdir(exist_ok=True)
    torch.save(torch.nn.Conv2d(256, 21, 1).state_dict(prefix="classifier.4."), path)
    return str(path)


def use_what_is_here(config):
    """The tiny data sets, and random weights, whose scores would pass no threshold."""
    override(
        config,
        VERSION="v1.0-mini",
        ROI_BOXES_PATH=dict.fromkeys(["train", "test"], "../data/waymo/proposals.pkl"),
        # It has one name on the whole machine, so this would delete a real training's copy.
        USE_SHARED_MEMORY=False,
        pretrained_path=untrained_deeplab,
        IMG_PRETRAIN=untrained_deeplab,
        INIT_CFG=None,
        SCORE_THRESH=0.0,
    )


def shrink(config):
    def square_ahead(bounds):
        near = max(bounds[0], 0)
        return [near, -SIDE / 2, bounds[2], near + SIDE, SIDE / 2, bounds[5]]

    def few(count):
        return [16] * len(count) if isinstance(count, list) else 16

    override(
        config,
        BATCH_SIZE_PER_GPU=2,
        POINT_CLOUD_RANGE=square_ahead,
        ROI_PER_IMAGE=few,
        NMS_POST_MAXSIZE=few,
        # DSVT and BEVFusion repeat the range in their own terms.
        **dict.fromkeys(
            ["sparse_shape", "output_shape", "INPUT_SHAPE"],
            lambda cells: [DSVT_CELLS, DSVT_CELLS, *cells[2:]],
        ),
        XBOUND=lambda bound: [0, SIDE, bound[2]],
        YBOUND=lambda bound: [-SIDE / 2, SIDE / 2, bound[2]],
        **dict.fromkeys(
            ["FINAL_DIM", "IMAGE_SIZE", "FEATURE_SIZE"],
            lambda sizes: [size // IMAGE_SHRINK for size in sizes],
        ),
        **dict.fromkeys(
            ["RESIZE_LIM_TRAIN", "RESIZE_LIM_TEST"],
            lambda scales: [scale / IMAGE_SHRINK for scale in scales],
        ),
    )


def loader(batch_size, training):
    options = {"dist": False, "workers": 0, "logger": LOGGER, "training": training}
    return build_dataloader(cfg.DATA_CONFIG, cfg.CLASS_NAMES, batch_size, **options)[1]


def new_model(batches):
    return build_network(cfg.MODEL, len(cfg.CLASS_NAMES), batches.dataset).cuda()


def train(model, batches):
    """One turn of the library's own loop. The loss must reach every stage that has weights."""
    settings, losses = cfg.OPTIMIZATION, []

    def forward(model, batch):
        result = model_fn_decorator()(model, batch)
        losses.append(result.loss.item())
        return result

    watch = StepWatch(model, *(stage for stage in model.module_list if list(stage.parameters())))
    optimizer = build_optimizer(model, settings)
    schedule, _ = build_scheduler(optimizer, len(batches), settings.NUM_EPOCHS, -1, settings)
    progress = {"accumulated_iter": 0, "total_it_each_epoch": 1, "cur_epoch": 0, "tbar": tqdm()}
    train_one_epoch(
        *(model, optimizer, batches, forward, schedule),
        optim_cfg=settings,
        rank=0,
        dataloader_iter=iter(batches),
        **progress,
    )
    watch.check(*losses)
    print(f"loss: {losses[0]}")


@torch.no_grad()
def predict(model, batches, count):
    for _, batch in zip(range(count), batches, strict=False):
        load_data_to_gpu(batch)
        found, _ = model.eval()(batch)
        for frame in batches.dataset.generate_prediction_dicts(batch, found, cfg.CLASS_NAMES):
            check_prediction(frame["boxes_lidar"], frame["score"])
            print(f"boxes: {len(frame['score'])}")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("config")
parser.add_argument("--stock-size", action="store_true", help="shrink nothing")
parser.add_argument("--stream", action="store_true", help="only predict, on three frames in turn")
options = parser.parse_args()

LOGGER = create_logger()
sys.addaudithook(refuse_downloads)
set_random_seed(0)
use_what_is_here(cfg_from_yaml_file(options.config, cfg))
if not options.stock_size:
    shrink(cfg)
if options.stream:
    frames = loader(1, training=False)
    predict(new_model(frames), frames, 3)
else:
    batches = loader(cfg.OPTIMIZATION.BATCH_SIZE_PER_GPU, training=True)
    model = new_model(batches)
    train(model, batches)
    predict(model, loader(batches.batch_size, training=False), 1)
