"""Runs the benchmarks that are named, or all of them."""

import importlib
import sys

from bench.timing import describe_machine

BENCHMARKS = ("add", "pointwise", "layers", "generator", "rebuild")


def main(names: list[str]) -> None:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(
            f"unknown benchmark {min(unknown)}; choose from {', '.join(BENCHMARKS)}"
        )
    print(describe_machine())
    for name in names or BENCHMARKS:
        importlib.import_module(f"bench.{name}").run()


main(sys.argv[1:])
