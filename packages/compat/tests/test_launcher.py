"""`python -m driving_ops.compat`, beside `python` itself."""

import socket

import pytest

pytestmark = pytest.mark.integration

LAUNCHER = ("-m", "driving_ops.compat")
REPORT = """
    import sys
    import helper
    print(__name__, __file__, __spec__ and __spec__.name, sys.argv, sys.path, list(globals()))
    print(sys.flags, sys.warnoptions, sys.stdout.write_through)
    sys.exit(int(sys.argv[1]))
"""


@pytest.mark.parametrize("program", [["tools/train.py"], ["tools"], ["-m", "train"], ["-mtrain"]])
def test_a_program_sees_what_it_would_under_python(python, write, program):
    for folder in ("tools", "."):
        write(f"{folder}/helper.py", "")
        write(f"{folder}/train.py", REPORT)
    write("tools/__main__.py", REPORT)
    arguments = *program, 0, "--cpu", "-h", "--", "-m", "--local-rank=1"
    assert python(*LAUNCHER, *arguments) == python(*arguments)
    python(*LAUNCHER, "--cpu", *program, 3, status=3)


@pytest.mark.parametrize(
    "launcher", [["-Ou", *LAUNCHER], ["-Oum", LAUNCHER[1]], ["-O", "-u", "".join(LAUNCHER)]]
)
def test_pythons_own_options_are_kept(python, write, launcher):
    write("helper.py", "")
    write("train.py", REPORT)
    expected = python("-W", "error", "-Ou", "train.py", 0)
    assert python("-W", "error", *launcher, "train.py", 0) == expected


def test_a_traceback_is_pythons(python, write):
    write("train.py", "1 / 0")
    assert python(*LAUNCHER, "train.py", status=1) == python("train.py", status=1)


def test_work_that_is_left_at_the_end_gets_done(python, write, tmp_path):
    write(
        "train.py",
        """
        import atexit, pathlib, pickle
        from concurrent.futures import ProcessPoolExecutor

        class State:
            pass

        def job(number):
            pathlib.Path(f"job{number}").touch()

        atexit.register(lambda: pathlib.Path("state").write_bytes(pickle.dumps(State())))
        pool = ProcessPoolExecutor(1)
        for number in range(8):
            pool.submit(job, number)
        """,
    )
    python(*LAUNCHER, "train.py")
    assert len(list(tmp_path.glob("job*"))) == 8
    assert b"State" in (tmp_path / "state").read_bytes()


def test_a_file_left_open_keeps_its_lines(python, write, tmp_path):
    write("train.py", "log = open('log', 'w')\ndef note(): print('line', file=log)\nnote()")
    python(*LAUNCHER, "train.py")
    assert (tmp_path / "log").read_text() == "line\n"


def test_an_adapted_module_runs_as_a_program(python, write):
    write("pcdet/__init__.py", "from .version import __version__")
    write("pcdet/prepare.py", "import pcdet\nprint(__name__, pcdet.__version__)")
    assert python(*LAUNCHER, "-m", "pcdet.prepare") == "__main__ 0.6.0\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([*LAUNCHER, "--cpu"], "name the script"),
        ([*LAUNCHER, "-m"], "name the script"),
        ([*LAUNCHER, "absent.py"], "can't open file"),
        ([*LAUNCHER, "--gpu", "train.py"], "unrecognized arguments: --gpu"),
        ([*LAUNCHER, "--cpu", "--npu", "train.py"], "not allowed with"),
        ([*LAUNCHER, "--npu", "train.py"], "needs the package torch-npu"),
        (["-E", *LAUNCHER, "train.py"], "disable the hook"),
    ],
)
def test_a_wrong_command_is_refused(python, arguments, message):
    assert message in python(*arguments, status=2)


def test_the_list_says_what_is_served_and_what_to_install(python):
    script = """
        import runpy, sys
        sys.modules["driving_ops.box_iou"] = None
        runpy.run_module("driving_ops.compat", run_name="__main__")
        assert "torch" not in sys.modules
    """
    printed = python("-c", script, "--list")
    assert "mmcv\n  served by driving-ops-voxelize\n    Voxelization," in printed
    assert "pip install ./packages/box-iou)\n    nms, batched_nms," in printed
    assert "served in plain PyTorch\n    ingroup_inds," in printed
    assert "served by torchvision\n    roi_align," in printed
    assert "own binary is installed\n    scatter_mul," in printed


@pytest.fixture
def two_ranks():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    return "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"


def test_the_rank_of_the_older_launcher_reaches_the_script(python, write, two_ranks):
    write("train.py", "import os, sys\nos.write(1, f'{sys.argv[1:]}\\n'.encode())")
    printed = python("-m", "torch.distributed.launch", *two_ranks, *LAUNCHER, "train.py", "config")
    assert sorted(printed.splitlines()) == [f"['--local-rank={rank}', 'config']" for rank in "01"]


def test_ranks_and_their_workers(python, write, tmp_path, two_ranks):
    write(
        "train.py",
        """
        import torch
        from mx_driving import points_in_box
        from torch import distributed

        class Scans(torch.utils.data.Dataset):
            def __len__(self):
                return 1

            def __getitem__(self, index):
                box = torch.cuda.FloatTensor([[[0, 0, 0, 2, 2, 2, 0]]])
                return points_in_box(box, torch.tensor([[[0, 0, -0.5], [3, 0, 0]]]).cuda())

        if __name__ == "__main__":
            distributed.init_process_group("nccl")
            found = torch.cat([
                next(iter(torch.utils.data.DataLoader(
                    Scans(), num_workers=1, multiprocessing_context=start
                )))
                for start in ("spawn", "fork")
            ])
            distributed.all_reduce(found)
            with open(f"rank{distributed.get_rank()}", "w") as file:
                print(found.flatten().tolist(), file=file)
            distributed.destroy_process_group()
        """,
    )
    python("-m", "torch.distributed.run", *two_ranks, *LAUNCHER, "--cpu", "train.py")
    assert [path.read_text() for path in tmp_path.glob("rank*")] == ["[0, -2, 0, -2]\n"] * 2
