"""Prints a namespace of `torch.ops` as JSON. The one module that needs torch.

It runs as a process of its own, since a library may print or crash as it loads.

Usage: python -m opsmith.importing.probe NAMESPACE [MODULE_OR_LIBRARY...]
"""

import importlib
import json
import os
import sys
from typing import Any


def _describe(namespace: str, libraries: list[str]) -> list[dict[str, Any]]:
    torch: Any = importlib.import_module("torch")
    for library in libraries:
        if os.path.isfile(library):
            torch.ops.load_library(library)
        else:
            importlib.import_module(library)
    names = {schema.name for schema in torch._C._jit_get_all_schemas()}
    return [
        _overload(torch, schema)
        for name in sorted(names)
        if name.startswith(f"{namespace}::")
        # In the order in which a call tries them.
        for schema in torch._C._jit_get_schemas_for_operator(name)
    ]


def _overload(torch: Any, schema: Any) -> dict[str, Any]:
    name = ".".join(filter(None, (schema.name, schema.overload_name)))
    tags = torch._C._get_operation_overload(schema.name, schema.overload_name)[2]
    is_dispatched = torch._C._dispatch_has_kernel(name)
    table = torch._C._dispatch_dump(name).splitlines() if is_dispatched else []
    rows = (row.partition(":")[0] for row in table if "boxed" in row and " :: " in row)
    return {
        "schema": str(schema),
        "tags": [tag.name for tag in tags],
        "keys": [*dict.fromkeys(row.partition("[")[0].split()[0] for row in rows)],
    }


def main(namespace: str, *libraries: str) -> None:
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)
        json.dump(_describe(namespace, [*libraries]), answer)


if __name__ == "__main__":
    main(*sys.argv[1:])
