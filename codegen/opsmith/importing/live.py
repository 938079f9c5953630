"""Reads a namespace of `torch.ops` from the torch that is installed."""

import importlib.util
import json
import re
import subprocess
import sys
from collections.abc import Sequence

from opsmith.diagnostics import Failure
from opsmith.importing import probe
from opsmith.importing.found import Definition, Found

PREFIX = "torch.ops."

# How torch prints a `Tensor!`, for which it has made up an alias set.
_UNNAMED_ALIAS = re.compile(r"\(\$\d+!( -> )?\)")


def read_live(namespace: str, libraries: Sequence[str], found: Found) -> None:
    place = PREFIX + namespace
    if importlib.util.find_spec("torch") is None:
        help = "install opsmith in the environment that has the library"
        raise Failure(f"reading {place} needs torch, which is not installed", help)
    command = [sys.executable, "-m", probe.__name__, namespace, *libraries]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if not done.stdout:
        said = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        help = "--load takes a module that Python can import, or a shared library"
        raise Failure(f"cannot load {place}: {said[-1]}", help)
    if not (overloads := json.loads(done.stdout)):
        help = "check the name, and pass --load with the module that registers them"
        raise Failure(f"{place} has no operators", help)
    found.definitions += (
        Definition(
            namespace,
            _UNNAMED_ALIAS.sub("!", overload["schema"]),
            place,
            tags=tuple(overload["tags"]),
            live_keys=tuple(overload["keys"]),
        )
        for overload in overloads
    )
