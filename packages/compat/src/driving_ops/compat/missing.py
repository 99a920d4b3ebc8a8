"""Names that can be imported, subclassed and registered, and that raise only when they are used."""

from types import ModuleType
from typing import Any, ClassVar, NoReturn


class _Placeholder:
    _error: ClassVar[type[Exception]]
    _message: ClassVar[str]

    def __new__(cls, *arguments: Any, **keywords: Any) -> "_Placeholder":
        raise cls._error(cls._message)

    @classmethod
    def apply(cls, *arguments: Any, **keywords: Any) -> NoReturn:
        """The name may be that of an autograd Function."""
        raise cls._error(cls._message)

    forward = backward = apply  # scripts wrap these, as PointTransformerV3 does for autocast


def placeholder(module: ModuleType, name: str, error: type[Exception], message: str) -> type:
    """Adds `name` to `module`, as a class that raises `error(message)` when called."""
    if name.startswith("__"):  # `inspect` and the import system probe for these
        raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
    members = {"_error": error, "_message": message, "__module__": module.__name__}
    made = vars(module)[name] = type(name, (_Placeholder,), members)
    return made
