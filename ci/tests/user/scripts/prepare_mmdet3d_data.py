"""mmdet3d's `create_data`, without the five seconds that it waits before rewriting each index."""

import runpy
import sys
from types import SimpleNamespace

sys.path.append(".")
from tools.dataset_converters import update_infos_to_v2

update_infos_to_v2.time = SimpleNamespace(sleep=lambda seconds: None)
runpy.run_module("tools.create_data", run_name="__main__")
