"""Works around faults in Inductor, from torch 2.13 on.

Inductor replaces a call of a custom operator by its `out=` form. In 2.13 that fails on
symbolic sizes; 2.14 fails on them for several results, and can pass an argument twice.
The tag that it finds the form by cannot be left off, since `out=` calls need it to
compile. So the search is told to skip this library.
"""

import importlib
import importlib.util
from typing import Any

import torch

from . import _library

_SEARCH = "torch._library._out_variant"


def keep_functional_calls(*namespaces: str) -> None:
    if not hasattr(torch.Tag, "out") or not importlib.util.find_spec(_SEARCH):
        return
    module: Any = importlib.import_module(_SEARCH)
    ours = {*map(_library.registered_namespace, namespaces)}
    search: Any = getattr(module, "to_out_variant", None)
    module.to_out_variant = lambda op: None if op.namespace in ours else search(op)
