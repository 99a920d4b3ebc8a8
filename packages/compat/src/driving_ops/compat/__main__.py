"""Runs a script written for mmcv, OpenPCDet or DrivingSDK on the driving-ops packages."""

import argparse
import runpy
import sys
from pathlib import Path

from . import install


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m driving_ops.compat",
        usage="%(prog)s [--cpu] script [arguments ...]",
        description=__doc__,
    )
    parser.add_argument("--cpu", action="store_true", help="make .cuda() and CUDA types the CPU's")
    parser.add_argument("script", nargs=argparse.REMAINDER, help="a Python file and its arguments")
    options = parser.parse_args()
    if not options.script:
        parser.error("name the script to run")
    script = Path(options.script[0])
    if not script.is_file():
        parser.error(f"{script} is not a file")

    install(cpu=options.cpu)
    # What `python script` would have set.
    sys.argv = options.script
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = str(script.resolve().parent)
    runpy.run_path(str(script.absolute()), run_name="__main__")


if __name__ == "__main__":
    main()
