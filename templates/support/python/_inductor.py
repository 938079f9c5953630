"""Works around a fault in the Inductor of torch 2.13, which 2.14 has mended.

Inductor replaces a call of a custom operator by its `out=` form, and in that release
fails to do so on symbolic sizes. The tag that it finds the form by cannot be left off,
since `out=` calls need it to compile. So the search is told to skip this library.
"""

import importlib
from typing import Any

import torch

from . import _library


def keep_functional_calls(*namespaces: str) -> None:
    if not torch.__version__.startswith("2.13."):
        return
    module: Any = importlib.import_module("torch._library._out_variant")
    skipped = {*map(_library.registered_namespace, namespaces)}
    search = module.to_out_variant
    module.to_out_variant = lambda op: (None if op.namespace in skipped else search(op))
