"""Best-subset selection with a proof.

Names load on first use, so that `subsetopt --help` does not wait for NumPy.
"""

import importlib.util
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from subsetopt.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if not name.startswith("_") and importlib.util.find_spec(f"subsetopt.{name}"):
            return importlib.import_module(f"subsetopt.{name}")
        api = importlib.import_module("subsetopt.api")
        if name == "__all__" or name in api.__all__:
            return globals().setdefault(name, getattr(api, name))
        raise AttributeError(f"module 'subsetopt' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return list(__getattr__("__all__"))
