"""torch.compile, torch.export, torch.jit.trace and ONNX."""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest
import torch
from torch import Tensor
from torch.utils._pytree import tree_flatten, tree_structure, tree_unflatten

from ..backend import Backend
from ..calls import detached, raw_calls, step, tensors_in
from ..compare import assert_identical
from ..sample import Sample
from .results import assert_like_reference


class _Model(torch.nn.Module):
    def __init__(self, call: Callable[..., Any]) -> None:
        super().__init__()
        self.call = call

    def forward(self, *inputs: Any) -> Any:
        return self.call(*inputs)


def _on_flat_tensors(sample: Sample) -> tuple[_Model, tuple[Tensor, ...]]:
    """The sample as the tracers take it, and example inputs."""
    example, structure = tree_flatten(detached(sample.make(2)))
    model = _Model(lambda *flat: sample.call(*tree_unflatten(flat, structure)))
    return model.eval(), tuple(example)


def _any_sizes(model: _Model, inputs: tuple[Any, ...]) -> Any:
    shapes = torch.export.ShapesCollection()
    for tensor in tensors_in(inputs):
        shapes[tensor] = dict.fromkeys(range(tensor.ndim), torch.export.Dim.AUTO)
    return shapes.dynamic_shapes(model, inputs)


def _assert_compiles(
    call: Callable[..., Any], make: Callable[[int], Any], backend: Backend, compiler: str
) -> None:
    torch.compiler.reset()
    # Older torch needs these two to trace data-dependent lengths, even with fullgraph.
    opt_in = torch.__version__ < "2.10"
    with torch._dynamo.config.patch(
        capture_dynamic_output_shape_ops=opt_in, capture_scalar_outputs=opt_in
    ):
        compiled = torch.compile(_Model(call), fullgraph=True, dynamic=True, backend=compiler)
        for size in (2, 3):
            inputs = backend.put(make(size))
            assert_like_reference(step(compiled, inputs), step(call, inputs))


class Deployment:
    @pytest.mark.integration
    def test_opcheck(self, sample: Sample, backend: Backend) -> None:
        calls = raw_calls(sample.call, backend.put(sample.make(1)))
        if not calls:
            pytest.skip("is made of torch's own ops")
        for op, arguments in dict(calls).items():
            torch.library.opcheck(op, arguments)

    @pytest.mark.integration
    def test_compile_traces(self, sample: Sample, backend: Backend) -> None:
        _assert_compiles(sample.call, sample.make, backend, "aot_eager")

    @pytest.mark.integration
    @pytest.mark.filterwarnings("error:Dynamo")
    def test_a_graph_break_leaves_the_op_whole(self, sample: Sample, backend: Backend) -> None:
        if sample.fixed_shape:
            pytest.skip("breaks no graph")
        files = set()

        def note_files(graph: Any, _: Any) -> Any:
            files.update(re.findall(r"\w+\.py", graph.print_readable(print_output=False)))
            return graph

        torch.compiler.reset()
        inputs = backend.put(sample.make(2))
        compiled = torch.compile(_Model(sample.call), backend=note_files)
        assert_identical(step(compiled, inputs), step(sample.call, inputs))
        assert not files & {"function.py", "accelerator.py", "native.py"}

    @pytest.mark.inductor
    @pytest.mark.integration
    def test_compile_generates_code(self, samples: list[Sample], backend: Backend) -> None:
        """One graph for the whole package, since the compiler's start-up dominates."""
        calls = [sample.call for sample in samples]
        _assert_compiles(
            lambda *inputs: [calls[index](*own) for index, own in enumerate(inputs)],
            lambda size: tuple(sample.make(size) for sample in samples),
            backend,
            "inductor",
        )

    @pytest.mark.integration
    def test_export_saves_and_reloads(self, sample: Sample, backend: Backend) -> None:
        model, example = _Model(sample.call), backend.put(detached(sample.make(2)))
        program = torch.export.export(model, example, dynamic_shapes=_any_sizes(model, example))
        saved = io.BytesIO()
        torch.export.save(program, saved)
        saved.seek(0)
        inputs = backend.put(detached(sample.make(3)))
        results, expected = torch.export.load(saved).module()(*inputs), sample.call(*inputs)
        assert_identical(results, expected)
        assert tree_structure(results) == tree_structure(expected)

    @pytest.mark.cpu_only
    @pytest.mark.filterwarnings("ignore")
    @pytest.mark.integration
    def test_jit_trace_is_right_or_refused_by_name(self, sample: Sample) -> None:
        model, example = _on_flat_tensors(sample)
        try:
            traced = torch.jit.trace(lambda *flat: tuple(tensors_in(model(*flat))), example)
        except NotImplementedError as error:
            assert sample.name in str(error)  # noqa: PT017
            return
        fresh = tensors_in(detached(sample.make(3)))
        assert_identical(
            traced(*fresh), [torch.as_tensor(leaf) for leaf in tree_flatten(model(*fresh))[0]]
        )

    @pytest.mark.cpu_only
    @pytest.mark.filterwarnings("ignore")
    @pytest.mark.parametrize(
        ("dynamo", "opset"), [(True, None), (False, 16), (False, 15), (False, 11)]
    )
    @pytest.mark.integration
    def test_onnx(self, sample: Sample, dynamo: bool, opset: int | None, tmp_path: Path) -> None:
        onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
        model, example = _on_flat_tensors(sample)
        names, path = [f"input{index}" for index in range(len(example))], tmp_path / "model.onnx"
        options: dict[str, Any] = {"input_names": names, "dynamo": dynamo, "opset_version": opset}
        if not sample.onnx:
            with pytest.raises(Exception, match="cannot be exported to ONNX"):
                torch.onnx.export(model, example, path, **options)
            return
        if dynamo:
            options["dynamic_shapes"] = _any_sizes(model, example)
        else:
            axes = [list(range(tensor.ndim)) for tensor in example]
            options["dynamic_axes"] = dict(zip(names, axes, strict=True))
        try:
            torch.onnx.export(model, example, path, **options)
        except Exception as error:
            # An old opset may be refused, by its number.
            if opset in (11, 15) and re.search(rf"opset (version )?{opset}", str(error)):
                return
            raise
        assert {node.domain for node in onnx.load(path).graph.node} == {""}

        fresh = detached(sample.make(2))
        session = onnxruntime.InferenceSession(path)
        given: dict[str, Tensor] = dict(zip(names, tensors_in(fresh), strict=True))
        feed = {used.name: given[used.name].numpy() for used in session.get_inputs()}
        assert_like_reference(session.run(None, feed), sample.call(*fresh))
