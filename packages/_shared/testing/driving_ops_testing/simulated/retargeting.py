"""Turns the chip's LLVM IR into this machine's, with calls of core/entry_points.cpp in it."""

import re

from ..compilers import host
from ..compilers.tools import run_tool

_OPERANDS = 5  # of `core_execute`
_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64}
_MEMORIES = {"1": "global", "6": "buffer"}
_ENTRY_POINTS = """
declare i64 @core_execute(ptr, i64, i64, i64, i64, i64)
declare ptr @core_load_buffer(ptr, ptr addrspace(6), i64, i32)
declare ptr @core_store_buffer(ptr, ptr addrspace(6), i64, i32)
declare ptr @core_load_global(ptr, ptr addrspace(1), i64, i32)
declare ptr @core_store_global(ptr, ptr addrspace(1), i64, i32)
"""
_INSTRUCTION = re.compile(r"^declare (\w+) @llvm\.hivm\.([\w.]+)\((.*)\).*$", re.M)
_MISSING_FUNCTION = re.compile(r"^declare dso_local void @(_Z\w+)(\(.*\)).*$", re.M)
_SCALAR_ACCESS = re.compile(
    r"^(?P<head> *(?:%\S+ = )?(?P<kind>load|store) (?:volatile )?(?P<type>\w+)[^,\n]*, )"
    r"(?P<pointer>ptr addrspace\((?P<space>\d)\) [^,\n]+)(?P<tail>.*)$",
    re.M,
)
_STACK_LOAD = re.compile(r"^(?P<head> *%\S+ = load [^,\n]*, )(?P<pointer>ptr [^,\n]+)", re.M)
# None of these passes changes float arithmetic.
_SIMPLIFY = (
    "internalize,forceattrs,always-inline,globaldce,"
    "function(sroa,early-cse,simplifycfg,sroa,instsimplify,adce)"
)


def for_host(llvm: str, entry: str, label: str) -> str:
    """Only the function `entry` stays visible. Faults will say that they arose in `label`."""
    llvm = re.sub(
        r'^target .*|"(target-cpu|target-features|frame-pointer)"="[^"]*"', "", llvm, flags=re.M
    )
    llvm = _MISSING_FUNCTION.sub(_refusal, llvm)
    llvm = _INSTRUCTION.sub(_instruction, llvm).replace("@llvm.hivm.", "@chip.")
    llvm = _SCALAR_ACCESS.sub(_checked, llvm)
    llvm = host.with_chip_arithmetic(llvm) + _ENTRY_POINTS + _string("label", label)
    llvm = run_tool(
        host.LLVM / "opt",
        *("-S", host.TRIPLE, f"-passes={_SIMPLIFY}"),
        f"-internalize-public-api-list={entry}",
        *("-force-attribute=alwaysinline", "-force-attribute=null_pointer_is_valid"),
        text=llvm,
    )
    llvm = _STACK_LOAD.sub(_safe_near_null, llvm)
    return llvm + "@near_null = private constant i128 0\n"


def _string(name: str, text: str) -> str:
    return f'@{name} = private constant [{len(text) + 1} x i8] c"{text}\\00"\n'


def _instruction(declaration: re.Match[str]) -> str:
    """A definition that hands the operands to the model as 64-bit registers."""
    result, name, parameters = declaration.groups()
    types = re.findall(r"(?:^|, )(ptr(?: addrspace\(\d\))?|\w+)", parameters)
    given = ", ".join(f"{kind} %given{at}" for at, kind in enumerate(types))
    registers = [f"i64 %register{at}" for at in range(len(types))] + ["i64 0"] * _OPERANDS
    site = f"{{ptr null, ptr @name.{name}, ptr @label}}"
    return "\n".join([
        _string(f"name.{name}", name),
        f"@site.{name} = private global {{ptr, ptr, ptr}} {site}",
        f"define {result} @chip.{name}({given}) {{",
        *(_to_register(kind, at) for at, kind in enumerate(types)),
        f"%result = call i64 @core_execute(ptr @site.{name}, {', '.join(registers[:_OPERANDS])})",
        "ret void" if result == "void" else "ret i64 %result",
        "}",
    ])  # fmt: skip


def _refusal(declaration: re.Match[str]) -> str:
    """Some branches of the library call a function that it lacks. Taking one is then refused."""
    name, parameters = declaration.groups()
    return (
        f"declare void @llvm.hivm.missing.{name}()\n"
        f"define void @{name}{parameters} {{\ncall void @llvm.hivm.missing.{name}()\nret void\n}}"
    )


def _to_register(kind: str, at: int) -> str:
    if kind.startswith("ptr"):
        return f"%register{at} = ptrtoint {kind} %given{at} to i64"
    if kind == "i64":
        return f"%register{at} = bitcast i64 %given{at} to i64"
    bits = f"i{_BITS[kind]}"
    return (
        f"%bits{at} = bitcast {kind} %given{at} to {bits}\n"
        f"%register{at} = zext {bits} %bits{at} to i64"
    )


def _checked(access: re.Match[str]) -> str:
    """The same load or store, at the address that the model gives for it."""
    number = access.start()
    bits = _BITS.get(access["type"]) or int(access["type"].removeprefix("i"))
    through_cache = int("!nontemporal" not in access["tail"])
    return (
        f"%checked{number} = call ptr @core_{access['kind']}_{_MEMORIES[access['space']]}"
        f"(ptr @label, {access['pointer']}, i64 {-(-bits // 8)}, i32 {through_cache})\n"
        f"{access['head']}ptr %checked{number}, align 1"
    )


def _safe_near_null(load: re.Match[str]) -> str:
    """The library reads null descriptors, and does not use the values. Here that would crash."""
    number, pointer = load.start(), load["pointer"]
    return (
        f"%is_low{number} = icmp ult {pointer}, inttoptr (i64 4096 to ptr)\n"
        f"%safe{number} = select i1 %is_low{number}, ptr @near_null, {pointer}\n"
        f"{load['head']}ptr %safe{number}"
    )
