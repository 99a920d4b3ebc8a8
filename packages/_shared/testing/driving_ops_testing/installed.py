"""The op packages that this process can import."""

import pkgutil
from importlib import import_module


def installed_modules() -> list[str]:
    namespace = import_module("driving_ops")
    return [module.name for module in pkgutil.iter_modules(namespace.__path__, "driving_ops.")]
