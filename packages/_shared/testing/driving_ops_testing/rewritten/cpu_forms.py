"""Spells the compiler's own operations in upstream MLIR, and refuses those not listed here.

The compiler ships CPU forms too, but some return their input unchanged, and its `minf` and `maxf`
skip a NaN that the chip passes on.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from ..compilers.tools import CompileError

# These dialects mean the same on every target.
_UPSTREAM = {"affine", "arith", "bufferization", "cf", "func", "linalg", "memref", "scf", "tensor"}
_SCALAR_MATH = {"math.absf", "math.absi", "math.ceil", "math.floor", "math.sqrt"}
_OPERATION = re.compile(r'^\s*(?:(%[^=]+?) = )?"?([a-z_]+\.[\w.]+)"?(.*)$')

_FUNCTIONS = {
    "vand": "arith.andi",
    "vor": "arith.ori",
    "vxor": "arith.xori",
    "shli": "arith.shli",
    "shrsi": "arith.shrsi",
    "shrui": "arith.shrui",
    "absi": "math.absi",
    "sqrt": "math.sqrt",
    "minf": "arith.minimumf",
    "maxf": "arith.maximumf",
}
_COMPARISONS = {
    "veq": ("eq", "oeq"),
    "vne": ("ne", "une"),
    "vlt": ("slt", "olt"),
    "vle": ("sle", "ole"),
    "vgt": ("sgt", "ogt"),
    "vge": ("sge", "oge"),
}
_ROUNDINGS = {
    "rint": "math.roundeven",
    "round": "math.round",
    "floor": "math.floor",
    "ceil": "math.ceil",
    "trunc": "math.trunc",
}
_ATOMICS = {
    "add": "arith.addi",
    "min": "arith.minsi",
    "max": "arith.maxsi",
    "and": "arith.andi",
    "or": "arith.ori",
}


@dataclass(frozen=True)
class _Value:
    name: str
    type: str

    @property
    def shape(self) -> list[str]:
        return re.findall(r"(\d+|\?)x", self.type.partition(",")[0])

    @property
    def element(self) -> str:
        return re.sub(r"^\w+<(?:(?:\d+|\?)x)*(\w+).*", r"\1", self.type)


@dataclass(frozen=True)
class _Operation:
    """One line of IR. In a form's body, `%in0`, `%in1`... and `%old` are a lane's values."""

    result: str | None
    text: str

    def values(self, group: str) -> list[_Value]:
        names, _, types = self._find(rf"\b{group}\((.*?)\)").partition(" : ")
        split_types = re.findall(r"\w+<(?:[^<>]|<[^<>]*>)*>|\w+", types)
        return [_Value(*pair) for pair in zip(names.split(", "), split_types, strict=True)]

    def option(self, name: str) -> str:
        return self._find(rf"\b{name} = [#\w.]*<(\w+)>")

    def _find(self, pattern: str) -> str:
        return re.findall(pattern, self.text)[0]  # type: ignore[no-any-return]


def in_upstream_terms(ir: str) -> str:
    return "\n".join(map(_translate, ir.splitlines()))


def _translate(line: str) -> str:
    if line.startswith("module"):
        return "module {"
    line = re.sub(r" \{(?:hacc|tt)\.[^{}]*\}| attributes \{.*\}(?= \{$)", "", line)
    if not (found := _OPERATION.match(line)):
        return line
    result, name, text = found.groups()
    if name in ("annotation.mark", "hfusion.barrier"):  # a CPU runs a program in order
        return ""
    if name in ("arith.maxnumf", "arith.minnumf"):
        # What the compiler left of these, in reductions, becomes the chip's unguarded instruction.
        return line.replace("numf", "imumf")
    if name.partition(".")[0] in _UPSTREAM or name in _SCALAR_MATH:
        return line
    try:
        return _FORMS[name](_Operation(result, text))
    except LookupError:
        raise CompileError(f"no CPU form is known to be right for: {line.strip()}") from None


def _lanewise(operation: _Operation, inputs: list[_Value], *body: str) -> str:
    """A loop over the result's lanes. The body's last line gives the lane's value."""
    (out,) = operation.values("outs")
    axes = ", ".join(f"d{axis}" for axis in range(len(out.shape)))
    maps = [f"affine_map<({axes}) -> ({axes if value.shape else ''})>" for value in (*inputs, out)]
    lanes = [f"%in{index}: {value.element}" for index, value in enumerate(inputs)]
    names, types = (
        ", ".join(part) for part in ([v.name for v in inputs], [v.type for v in inputs])
    )
    loops = ", ".join(['"parallel"'] * len(out.shape))
    return "\n".join(
        [
            f"{operation.result} =" if operation.result else "",
            f"linalg.generic {{indexing_maps = [{', '.join(maps)}], iterator_types = [{loops}]}}",
            f"ins({names} : {types})" if inputs else "",
            f"outs({out.name} : {out.type}) {{",
            f"^bb0({', '.join([*lanes, f'%old: {out.element}'])}):",
            *body[:-1],
            f"%lane = {body[-1]}",
            f"linalg.yield %lane : {out.element}",
            f"}} -> {out.type}" if operation.result else "}",
        ]
    )


def _function(operation: _Operation) -> str:
    inputs, function = operation.values("ins"), operation.option("fun")
    kind = inputs[0].element
    if function == "vnot":
        ones = "true" if kind == "i1" else f"-1 : {kind}"
        body = [f"%ones = arith.constant {ones}", f"arith.xori %in0, %ones : {kind}"]
    elif function == "mod" and kind in ("i32", "i64"):
        body = [f"arith.remsi %in0, %in1 : {kind}"]
    else:
        lanes = ", ".join(f"%in{index}" for index in range(len(inputs)))
        body = [f"{_FUNCTIONS[function]} {lanes} : {kind}"]
    return _lanewise(operation, inputs, *body)


def _compare(operation: _Operation) -> str:
    inputs = operation.values("ins")
    of_integers, of_floats = _COMPARISONS[operation.option("compare_fn")]
    test = f"cmpf {of_floats}" if "f" in inputs[0].element else f"cmpi {of_integers}"
    return _lanewise(operation, inputs, f"arith.{test}, %in0, %in1 : {inputs[0].element}")


def _select(operation: _Operation) -> str:
    inputs = operation.values("ins")
    if inputs[0].element != "i1":
        raise LookupError
    return _lanewise(operation, inputs, f"arith.select %in0, %in1, %in2 : {inputs[1].element}")


def _bitcast(operation: _Operation) -> str:
    (value,), (out,) = operation.values("ins"), operation.values("outs")
    return _lanewise(operation, [value], f"arith.bitcast %in0 : {value.element} to {out.element}")


def _cast(operation: _Operation) -> str:
    (value,), (out,) = operation.values("ins"), operation.values("outs")
    source, target, mode = value.element, out.element, operation.option("round_mode")
    sign = "u" if source == "i1" or "cast_unsigned" in operation.text else "s"
    if source in ("i1", "i8"):
        mode = "rint"  # every target holds these exactly
    widens = int(target.lstrip("bfi")) > int(source.lstrip("bfi"))
    if "f" in source and target in ("i8", "i16", "i32", "i64"):
        rounded = [] if mode == "trunc" else [f"%whole = {_ROUNDINGS[mode]} %in0 : {source}"]
        whole = "%whole" if rounded else "%in0"
        return _lanewise(
            operation, [value], *rounded, f"arith.fpto{sign}i {whole} : {source} to {target}"
        )
    if source == target == "f32":
        return _lanewise(operation, [value], f"{_ROUNDINGS[mode]} %in0 : f32")
    instruction = {
        # From a float, to a float, to more bits, rounding.
        (True, True, True, "rint"): "extf",
        (True, True, False, "rint"): "truncf",
        (False, True, widens, "rint"): f"{sign}itofp",
        (False, False, True, "rint"): f"ext{sign}i",
        (False, False, False, "truncwithoverflow"): "trunci",
    }["f" in source, "f" in target, widens, mode]
    return _lanewise(operation, [value], f"arith.{instruction} %in0 : {source} to {target}")


def _arange(operation: _Operation) -> str:
    (out,) = operation.values("outs")
    offset, stride = re.findall(r"offset\[(%\w+)\] strides\[(%\w+)\]", operation.text)[0]
    return _lanewise(
        operation,
        [],
        "%place = linalg.index 0 : index",
        f"%step = arith.muli %place, {stride} : index",
        f"%shifted = arith.addi %step, {offset} : index",
        f"arith.index_cast %shifted : index to {out.element}",
    )


def _gather(operation: _Operation) -> str:
    source, index = operation.values("ins")
    axis = int(re.findall(r"axis = (\d+)", operation.text)[0])
    body = [
        f"%at{each} = arith.index_cast %in0 : {index.element} to index"
        if each == axis
        else f"%at{each} = linalg.index {each} : index"
        for each in range(len(source.shape))
    ]
    place = ", ".join(f"%at{each}" for each in range(len(source.shape)))
    return _lanewise(
        operation, [index], *body, f"tensor.extract {source.name}[{place}] : {source.type}"
    )


def _cumsum(operation: _Operation) -> str:
    """Adds to each lane the one before it on the axis, in a flat copy."""
    pattern = r"(%\S+) : (\S+) cum_dims = \[(\d+)\] reverse = false"
    name, kind, axis = re.findall(pattern, operation.text)[0]
    value, tag = _Value(name, kind), f"%sums_{str(operation.result)[1:]}"
    sizes = [int(size) for size in value.shape]
    count, step = math.prod(sizes), math.prod(sizes[int(axis) + 1 :])
    flat = f"tensor<{count}x{value.element}>"
    axes, add = [list(range(len(sizes)))], "addf" if "f" in value.element else "addi"
    flatten = f"tensor.collapse_shape {name} {axes} : {kind} into {flat}"
    restore = f"tensor.expand_shape %summed {axes} output_shape {sizes} : {flat} into {kind}"
    if len(sizes) == 1:
        flatten, restore = (f"tensor.cast {each} : {flat} to {flat}" for each in (name, "%summed"))
    return f"""
        {tag}_flat = {flatten}
        {tag}_one = arith.constant 1 : index
        {tag}_step = arith.constant {step} : index
        {tag}_run = arith.constant {step * sizes[int(axis)]} : index
        {tag}_count = arith.constant {count} : index
        {tag} = scf.for %place = {tag}_step to {tag}_count step {tag}_one
            iter_args(%so_far = {tag}_flat) -> {flat} {{
          %back = arith.subi %place, {tag}_step : index
          %before = tensor.extract %so_far[%back] : {flat}
          %own = tensor.extract %so_far[%place] : {flat}
          %both = arith.{add} %before, %own : {value.element}
          %within = arith.remui %place, {tag}_run : index
          %first = arith.cmpi ult, %within, {tag}_step : index
          %lane = arith.select %first, %own, %both : {value.element}
          %further = tensor.insert %lane into %so_far[%place] : {flat}
          scf.yield %further : {flat}
        }}
        {operation.result} = {restore.replace("%summed", tag)}"""


def _atomic(operation: _Operation) -> str:
    """Programs run one after another, so an integer atomic is a plain update."""
    (value,), (out,) = operation.values("ins"), operation.values("outs")
    if operation.result or "f" in out.element:
        raise LookupError
    update = _ATOMICS[operation.option("atomic_kind")]
    places = [f"%at{axis}" for axis in range(len(out.shape))]
    return _lanewise(
        operation,
        [value],
        *(f"{place} = linalg.index {axis} : index" for axis, place in enumerate(places)),
        # Unlike `%old`, a load has its address checked.
        f"%before = memref.load {out.name}[{', '.join(places)}] : {out.type}",
        f"{update} %before, %in0 : {out.element}",
    )


_FORMS: dict[str, Callable[[_Operation], str]] = {
    "hfusion.elemwise_unary": _function,
    "hfusion.elemwise_binary": _function,
    "hfusion.compare": _compare,
    "hfusion.select": _select,
    "hfusion.bitcast": _bitcast,
    "hfusion.cast": _cast,
    "hfusion.arange": _arange,
    "hfusion.gather": _gather,
    "hfusion.cumsum": _cumsum,
    "hfusion.store": _atomic,
    "hfusion.atomic_rmw": _atomic,
}
