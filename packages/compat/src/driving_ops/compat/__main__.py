"""Runs a script written for mmcv, OpenPCDet or DrivingSDK on the driving-ops packages."""

import argparse
import os
import re
import sys
from typing import NoReturn

from . import catalog, install

_LOCAL_RANK = re.compile(r"--local[-_]rank=.*")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m driving_ops.compat",
        usage="%(prog)s [--cpu | --npu] (SCRIPT | -m MODULE) [ARGUMENT ...]\n"
        "       %(prog)s --list",
        description=__doc__,
        allow_abbrev=False,
    )
    device = parser.add_mutually_exclusive_group()
    device.add_argument("--cpu", action="store_true", help="make CUDA mean the CPU")
    device.add_argument("--npu", action="store_true", help="make CUDA mean the Ascend NPU")
    parser.add_argument("--list", action="store_true", help="show which ops are served, and stop")
    parser.add_argument("-m", action="store_true", help="run a module, as `python -m` does")
    return parser


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The options before the script or module, and the rest. argparse would alter the rest."""
    for index, argument in enumerate(arguments):
        if not argument.startswith("-") or argument == "-":
            return arguments[:index], arguments[index:]
        if argument.startswith("-m") and argument != "-m":
            return [*arguments[:index], "-m"], [argument[2:], *arguments[index + 1 :]]
    return arguments, []


def _interpreter_options() -> list[str]:
    """What came between `python` and `-m driving_ops.compat`, such as `-u`."""
    words = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
    # Python also takes `-um NAME` and `-mNAME`.
    found = re.fullmatch(r"(.*\0)?(-\w*)m\0?driving_ops\.compat", "\0".join(words), re.DOTALL)
    options = f"{found[1] or ''}{found[2]}".split("\0") if found else []
    return [option for option in options if option != "-"]


def _become_python(arguments: list[str]) -> NoReturn:
    """Only a new interpreter gives a script Python's own `__main__`, shutdown and tracebacks."""
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, *_interpreter_options(), *arguments])


def main() -> None:
    parser = _parser()
    before, program = _split(sys.argv[1:])
    # torch.distributed.launch takes this launcher for the script, and puts the rank first.
    rank = [option for option in before if _LOCAL_RANK.fullmatch(option)]
    options = parser.parse_args([option for option in before if option not in [*rank, "--"]])
    if options.list:
        print(catalog.listing())
        return
    if not program:
        parser.error("name the script or the module to run")
    if sys.flags.ignore_environment or sys.flags.no_site:
        parser.error("Python's -E, -I and -S disable the hook: call install() in the script")
    try:
        install(cpu=options.cpu, npu=options.npu)
    except (ImportError, ValueError) as error:
        parser.error(str(error))
    _become_python([*(["-m"] if options.m else []), program[0], *rank, *program[1:]])


if __name__ == "__main__":
    main()
