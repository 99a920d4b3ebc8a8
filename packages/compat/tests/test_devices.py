"""What CUDA means under `cpu=True` and `npu=True`."""

import io
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mmdet3d
import pytest
import torch
from mmdet3d.apis import inference_detector, init_model
from mmengine.structures import InstanceData

from driving_ops import compat

pytestmark = pytest.mark.cpu_only

POINT_PILLARS = ".mim/configs/pointpillars/pointpillars_hv_secfpn_8xb6-160e_kitti-3d-car.py"


def test_cuda_types():
    made = torch.cuda.IntTensor(2, 3).cuda(0, non_blocking=True)
    assert (made.shape, made.dtype, made.device.type) == ((2, 3), torch.int32, "cpu")
    assert isinstance(made, torch.cuda.IntTensor)
    assert not isinstance(made, torch.cuda.FloatTensor)
    assert made.type(torch.cuda.HalfTensor).dtype == torch.cuda.HalfTensor.dtype == torch.float16
    assert made.type("torch.cuda.LongTensor").type() == "torch.LongTensor"
    assert torch.nn.Linear(1, 1).cuda().weight.is_cpu
    assert len(InstanceData(rows=made)[torch.tensor([True, False])]) == 1


@pytest.mark.parametrize("cuda", ["cuda", "cuda:3", torch.device("cuda", 1), 0], ids=repr)
def test_cuda_devices(cuda):
    one = torch.ones(1)
    torch.cuda.set_device(cuda)
    with torch.cuda.device(cuda):
        made = [
            torch.zeros(1, device=cuda, pin_memory=True),
            torch.as_tensor([1], device=cuda),
            torch.rand_like(one, device=cuda),
            torch.randperm(2, generator=torch.Generator(device=cuda), device=cuda),
            one.new_tensor([1], device=cuda),
            one.pin_memory().to(cuda, torch.float16, non_blocking=True),
            one.to(device=torch.cuda.current_device()),
            torch.nn.Linear(1, 1, device=cuda).weight,
            torch.nn.Linear(1, 1).to(cuda).weight,
            torch.nn.Linear(1, 1, device="meta").to_empty(device=cuda).weight,
            torch.nn.LazyLinear(1).to(cuda)(one),
        ]
    torch.cuda.synchronize(cuda)
    assert all(tensor.is_cpu for tensor in made)


def test_cuda_as_the_default_device():
    with torch.device("cuda"):
        assert torch.ones(1).is_cpu
    with torch.device("meta"):
        assert torch.ones(1).is_meta


def test_other_threads_and_backward_passes():
    def on_cuda(gradient):
        return gradient + torch.ones(1, device="cuda")

    leaf = torch.ones(1, requires_grad=True)
    leaf.register_hook(on_cuda)
    with ThreadPoolExecutor() as pool:
        pool.submit(leaf.sum().backward).result()
    assert leaf.grad == 2


def test_every_function_of_torch_that_takes_a_device_is_covered():
    takers = {
        schema.name.removeprefix("aten::")
        for schema in torch._C._jit_get_all_schemas()
        if schema.name.startswith("aten::") and "device" in [a.name for a in schema.arguments]
    }
    public = [name for name in takers - {"is_pinned"} if name[0].islower()]
    found = [getattr(o, name) for o in (torch, torch.Tensor) for name in public if hasattr(o, name)]
    assert len(found) > 40
    assert [function for function in found if not hasattr(function, "__code__")] == []


def filled(like):
    return torch.full((2,), 3.0, device=like.device).to(like.dtype) + like.new_ones(2)


@pytest.mark.integration
def test_torchs_own_tools_still_know_the_wrapped_functions():
    class Layer(torch.nn.Module):
        def forward(self, like):
            return filled(like)

    like = torch.ones(2)
    for version in (
        torch.jit.script(filled),
        torch.compile(filled, fullgraph=True, backend="aot_eager"),
        torch.export.export(Layer(), (like,)).module(),
    ):
        assert version(like).tolist() == [4, 4]
    assert pickle.loads(pickle.dumps(torch.zeros)) is torch.zeros
    assert isinstance(torch.default_generator, torch.Generator)


@pytest.mark.parametrize(
    "where", [None, "cuda:1", torch.device("cuda"), lambda storage, tag: storage.cuda(0)]
)
def test_a_checkpoint_from_a_gpu(where, monkeypatch):
    monkeypatch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
    file = io.BytesIO()
    torch.save(torch.arange(3), file)
    assert b"cuda:0" in file.getvalue()
    assert torch.load(io.BytesIO(file.getvalue()), where).numpy().tolist() == [0, 1, 2]


@pytest.mark.integration
def test_mmdet3ds_inference_api(scan):
    model = init_model(Path(mmdet3d.__file__).parent / POINT_PILLARS)
    result, _ = inference_detector(model, scan.front.numpy())
    assert result.pred_instances_3d.scores_3d.is_cpu


def test_cuda_cannot_mean_both():
    with pytest.raises(ValueError, match="both cpu and npu"):
        compat.install(npu=True)


@pytest.fixture
def torch_npu(write):
    """Has the real one's order of imports. That one does not import without Ascend's drivers."""
    write("site/torch_npu/__init__.py", "import torch\nis_whole = True")
    write("site/torch_npu/contrib/__init__.py", "")
    transfer = "import torch, torch_npu\nprint('transferred', torch_npu.is_whole, torch.ones(1))"
    write("site/torch_npu/contrib/transfer_to_npu.py", transfer)


@pytest.mark.integration
@pytest.mark.usefixtures("torch_npu")
@pytest.mark.parametrize(
    ("options", "module", "transfers"),
    [
        (["--npu"], "torch", 1),
        (["--npu"], "torch_npu", 1),
        (["--npu"], "json", 0),
        ([], "mx_driving", 1),
        (["--cpu"], "mx_driving", 0),
    ],
)
def test_when_cuda_is_handed_to_torch_npu(python, write, options, module, transfers):
    write("train.py", f"import {module}")
    printed = python("-m", "driving_ops.compat", *options, "train.py")
    assert printed == "transferred True tensor([1.])\n" * transfers
