"""Runs the benchmarks that are named, or all of them."""

import importlib
import re
import sys
import warnings
from pathlib import Path

from bench.timing import describe_machine

# A benchmark is a module with `run()`. Importing each to ask would load every peer.
BENCHMARKS = sorted(
    file.stem
    for file in Path(__file__).parent.glob("*.py")
    if re.search(r"^def run\(\)", file.read_text(encoding="utf-8"), re.MULTILINE)
)


def main(names: list[str]) -> None:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(
            f"unknown benchmark {min(unknown)}; choose from {', '.join(BENCHMARKS)}"
        )
    warnings.filterwarnings("ignore", message="(?s).*deprecated")
    print(describe_machine())
    for name in names or BENCHMARKS:
        importlib.import_module(f"bench.{name}").run()


main(sys.argv[1:])
