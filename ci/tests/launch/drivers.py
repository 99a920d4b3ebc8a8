"""Drivers with Triton's real launchers, over C runtimes that only report what they are given."""

import ctypes
import os
import struct
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

from driving_ops_testing.chips import CHIPS_BY_NAME, ChipDriver
from driving_ops_testing.compilers.variants import prepare_process

HERE = Path(__file__).parent
Observer = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint, ctypes.c_void_p, ctypes.c_void_p)


class Started(NamedTuple):
    function: int
    programs: int
    stream: int
    parameters: tuple


class RecordingDriver(ChipDriver):
    def __init__(self, chip):
        super().__init__(CHIPS_BY_NAME[chip])
        self.started, self.loaded, self.stream, self.device = [], 0, 1, None
        self.layout = ""  # of the next kernel's parameters, in the codes of `struct`
        self._observer = Observer(self._note)

    def get_current_device(self):
        return self.device

    def get_current_stream(self, device):
        return self.stream

    def get_device_properties(self, device):
        return {"max_shared_mem": 1, **super().get_device_properties(device)}

    def load_binary(self, *binary):
        """The module, the function, the registers and the spills. Each function is a new number."""
        self.loaded += 1
        return 1, self.loaded, 0, 0

    def unload_module(self, module):
        """Nothing was loaded."""

    def _observe(self, library):
        hook = ctypes.c_void_p.in_dll(library, "observer")
        hook.value = ctypes.cast(self._observer, ctypes.c_void_p).value

    def _note(self, function, programs, stream, parameters):
        self.started.append(Started(function, programs, stream, self._read(parameters)))


class CudaDriver(RecordingDriver):
    def __init__(self, folder):
        super().__init__("sm_90")
        library = folder / "libcuda.so.1"
        options = ["-shared", "-fPIC", f"-Wl,-soname,{library.name}"]
        subprocess.run(["cc", *options, HERE / "libcuda.c", "-o", library], check=True)
        (folder / "libcuda.so").symlink_to(library)
        self._observe(ctypes.CDLL(library, os.RTLD_GLOBAL))
        os.environ["TRITON_LIBCUDA_PATH"] = str(folder)
        sys.setdlopenflags(os.RTLD_LAZY)  # the rest of the driver is missing, and never called
        from triton.backends.nvidia.driver import CudaLauncher, CudaUtils

        self.launcher_cls = CudaLauncher
        vars(self).update({k: v for k, v in vars(CudaUtils()).items() if not hasattr(self, k)})

    def load_binary(self, *binary):
        import triton

        most_threads = () if triton.__version__.startswith(("3.2.", "3.3.")) else (1024,)
        return super().load_binary(*binary) + most_threads

    def _read(self, parameters):
        addresses = ctypes.cast(parameters, ctypes.POINTER(ctypes.c_void_p))
        return sum((_unpack(code, addresses[i]) for i, code in enumerate(self.layout)), ())


class AscendDriver(RecordingDriver):
    def __init__(self, folder):
        super().__init__("Ascend910B1")
        self._folder = folder
        os.environ["TRITON_ASCEND_ARCH"] = self.chip.name
        prepare_process("npu")
        sys.setdlopenflags(os.RTLD_LAZY)  # the profiler is missing, and never called
        from triton.backends.ascend import driver

        driver.NPUUtils, driver.make_npu_launcher_stub = lambda: self, self._build_launcher
        self.launcher_cls = driver.NPULauncher

    def get_aivector_core_num(self):
        return self.chip.cores

    def _build_launcher(self, header, source, debug):
        library = self._folder / f"launcher{self.loaded}.so"
        source = source.replace('"precompiled.h"', f'"{HERE}/cann.h"')
        options = ["-std=c++17", "-w", "-shared", "-fPIC", f"-I{sysconfig.get_path('include')}"]
        subprocess.run(
            ["c++", *options, "-xc++", "-", "-o", library], input=source, text=True, check=True
        )
        self._observe(ctypes.CDLL(library, os.RTLD_LAZY))
        return str(library)

    def _read(self, parameters):
        """One struct, which starts with three addresses of the launcher's own."""
        return _unpack("PPP" + self.layout, parameters)[3:]


def _unpack(layout, address):
    return struct.unpack(layout, ctypes.string_at(address, struct.calcsize(layout)))
