"""When `import torch_scatter` gives the stand-in, each time in a new interpreter."""

import pytest

pytestmark = pytest.mark.integration


@pytest.mark.parametrize("library", ["torch_scatter", "pcdet", "mmcv"])
def test_only_the_library_whose_models_import_it_includes_it(python, library):
    script = f"""
        from importlib.util import find_spec
        from driving_ops.compat import install
        install("{library}")
        print(find_spec("torch_scatter") is not None)
    """
    assert python("-c", script).strip() == str(library != "mmcv")


def test_it_stays_absent_without_the_package_that_serves_it(python):
    script = """
        import sys, pytest
        sys.modules["driving_ops.voxelize"] = None
        from driving_ops.compat import install
        install()
        with pytest.raises(ModuleNotFoundError):
            import torch_scatter
    """
    python("-c", script)


def test_every_name_imports_and_those_that_we_lack_raise_when_used(python):
    script = """
        import pytest, torch
        from driving_ops.compat import install
        install("torch_scatter")
        from torch_scatter.scatter import scatter_mul, scatter_sum
        from torch_scatter.segment_csr import gather_csr
        from torch_scatter.composite.softmax import scatter_softmax
        from torch_scatter.utils import broadcast
        import torch_scatter
        for name in ("segment_coo", "segment_csr", "scatter_std"):
            with pytest.raises(NotImplementedError, match=f"{name} .* a build of torch-scatter"):
                getattr(torch_scatter, name)()
        for call in (scatter_mul, gather_csr, scatter_softmax):
            with pytest.raises(NotImplementedError, match=call.__name__):
                call()
        from torch_scatter import *
        assert scatter(torch.ones(2), torch.tensor([1, 1])).tolist() == [0, 2]
        assert broadcast(torch.arange(2), torch.ones(2, 2), -1).tolist() == [[0, 1], [0, 1]]
        assert not hasattr(torch_scatter, "scatter_median")
    """
    python("-c", script)


@pytest.mark.parametrize("order", ["install(); {}", "{}; install()"], ids=["before", "after"])
def test_an_installed_one_is_untouched(python, write, order):
    write("site/torch_scatter/__init__.py", "from .scatter import scatter, scatter_max")
    write("site/torch_scatter/scatter.py", "scatter = scatter_max = 'theirs'")
    script = f"""
        from importlib.util import find_spec
        from driving_ops.compat import install
        {order.format("import torch_scatter")}
        assert torch_scatter.scatter == torch_scatter.scatter_max == "theirs"
        assert not hasattr(torch_scatter, "scatter_mean")
        assert not find_spec("torch_scatter.composite")
    """
    python("-c", script)


def test_one_that_does_not_load_gets_the_stand_in(python, write):
    write("site/torch_scatter/__init__.py", "raise OSError('undefined symbol')")
    write("site/torch_scatter/scatter.py", "scatter_max = 'theirs'")
    script = """
        import pytest, torch
        from driving_ops.compat import install
        install()
        from torch_scatter import scatter_std
        from torch_scatter.scatter import scatter_max
        assert scatter_max(torch.tensor([1, 2]), torch.tensor([0, 0]))[0].tolist() == [2]
        with pytest.raises(NotImplementedError, match="does not load .undefined symbol"):
            scatter_std()
    """
    python("-c", script)


@pytest.mark.parametrize("is_installed", [False, True])
def test_pytorch_geometric_is_shown_only_the_real_one(python, write, is_installed):
    write("site/torch_geometric/typing.py", "import torch_scatter\nWITH_TORCH_SCATTER = True")
    if is_installed:
        write("site/torch_scatter/__init__.py", "")
    script = """
        from driving_ops.compat import install
        install()
        from torch_geometric.typing import WITH_TORCH_SCATTER
        print(WITH_TORCH_SCATTER)
    """
    assert python("-c", script).strip() == str(is_installed)
