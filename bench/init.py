"""How long the library that `opsmith init` writes takes to build."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bench.timing import print_table

_LIMIT = 90


def run() -> None:
    rows = []
    for abi in ("aten", "stable"):
        with tempfile.TemporaryDirectory() as folder:
            library, site = Path(folder, "mylib"), Path(folder, "site")
            _python("opsmith", "init", library, "--abi", abi)
            install = "install", "--no-build-isolation", "--no-deps", "--target", site
            start = time.perf_counter()
            _python("pip", *install, library)
            seconds = time.perf_counter() - start
        verdict = "under" if seconds < _LIMIT else "OVER"
        rows.append([abi, f"{seconds:.0f} s ({verdict} {_LIMIT} s)"])
    print_table("pip install of a new library", ("ABI", "time"), rows)


def _python(module: str, *arguments: str | Path) -> None:
    command = [sys.executable, "-m", module, *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
