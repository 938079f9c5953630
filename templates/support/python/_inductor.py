"""Works around a fault in Inductor, from torch 2.13 on.

Inductor replaces a call of a custom operator by its `out=` form, and fails to do so on
symbolic sizes: 2.13 always, and 2.14 if there are several results. The tag that it
finds the form by cannot be left off, since `out=` calls need it to compile. So the
search is told to skip those operators of this library.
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
    most_results = 0 if torch.__version__.startswith("2.13.") else 1
    search: Any = getattr(module, "to_out_variant", None)

    def to_out_variant(op: Any) -> Any:
        is_skipped = op.namespace in ours and len(op._schema.returns) > most_results
        return None if is_skipped else search(op)

    module.to_out_variant = to_out_variant
