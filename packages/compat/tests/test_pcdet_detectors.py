"""What the stock configs of OpenPCDet need besides ops. ci/tests/user trains each model."""

import logging
import pickle
from importlib import import_module
from uuid import uuid4

import numpy as np
import pytest
import torch

pytestmark = pytest.mark.integration


@pytest.fixture
def stock(openpcdet, monkeypatch):
    configs = import_module("pcdet.config")
    monkeypatch.chdir(openpcdet / "tools")
    return lambda path: configs.cfg_from_yaml_file(f"cfgs/{path}.yaml", configs.EasyDict())


@pytest.mark.usefixtures("two_threads")
def test_seconds_checkpoints_load_in_either_layout(stock, scan, tmp_path):
    models, datasets = import_module("pcdet.models"), import_module("pcdet.datasets")
    config = stock("kitti_models/second")
    data = datasets.DatasetTemplate(config.DATA_CONFIG, config.CLASS_NAMES, training=False)
    batch = data.collate_batch([data.prepare_data({"points": scan.front[::4].numpy().copy()})])
    models.load_data_to_gpu(batch)

    def new_model():
        return models.build_network(config.MODEL, len(config.CLASS_NAMES), data).cuda()

    @torch.no_grad()
    def features(model):
        return model.backbone_3d(model.vfe({**batch}))["encoded_spconv_tensor"].features

    saved = new_model()
    expected, state = features(saved), saved.state_dict()
    assert expected.any()
    # spconv 1 has mmcv's layout.
    older = {name: x.movedim(0, -1) if x.ndim == 5 else x for name, x in state.items()}
    for weights in (state, older):
        torch.save({"model_state": weights}, tmp_path / "second.pth")
        model = new_model()
        model.load_params_from_file(tmp_path / "second.pth", logging.root)
        torch.testing.assert_close(features(model), expected)


def test_dsvts_objects_to_paste_load_into_shared_memory(stock, tmp_path):
    """The loader takes its rank modulo the number of GPUs."""
    samplers = import_module("pcdet.datasets.augmentor.database_sampler")
    settings = stock("waymo_models/dsvt_pillar").DATA_CONFIG.DATA_AUGMENTOR.AUG_CONFIG_LIST[0]
    name, points = f"{uuid4()}.npy", np.arange(10.0).reshape(2, 5)
    settings.DB_DATA_PATH = [name]  # also its name in the machine's shared memory
    np.save(tmp_path / name, points)
    (tmp_path / settings.DB_INFO_PATH[0]).write_bytes(pickle.dumps({"Vehicle": []}))
    sampler = samplers.DataBaseSampler(tmp_path, settings, ["Vehicle"], logging.root)
    shared = samplers.SharedArray.attach(f"shm://{sampler.gt_database_data_key}")
    np.testing.assert_array_equal(shared, points)


def test_bevfusions_notes_on_its_images_are_collated(openpcdet):
    data = import_module("pcdet.datasets").DatasetTemplate(root_path=openpcdet)
    notes = [[[0.5, (0, 9, 704, 265), flipped, 1.5]] * 6 for flipped in (False, True)]
    collate = pickle.loads(pickle.dumps(data.collate_batch))  # as for a spawned worker
    batch = collate([{"img_process_infos": sample} for sample in notes])
    assert batch["img_process_infos"].tolist() == notes


def test_dsvts_pooling_takes_a_mask_of_integers(openpcdet):
    pool = import_module("pcdet.models.backbones_3d.dsvt").Stage_ReductionAtt_Block(16, 4)
    voxels, mask = torch.randn(5, 16, 4), torch.eye(5, 4, dtype=torch.int32)
    largest, values = voxels.amax(2)[:, None], voxels.mT
    attended, _ = pool.self_attn(largest, values + pool.pos_embedding, values, mask == 1)
    torch.testing.assert_close(pool(voxels, mask), pool.norm(attended + largest)[:, 0])
