"""Public names that are imported on first use, so that a bot loads only the parts that it has."""

import sys
from collections.abc import Callable
from importlib import import_module


def on_first_use(package: str, **homes: str) -> Callable[[str], object]:
    """A package's `__getattr__`. `homes` has each name's module, within that package."""

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        value = getattr(import_module(f"{package}.{homes[name]}"), name)
        setattr(sys.modules[package], name, value)
        return value

    return find
