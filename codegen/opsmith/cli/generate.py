"""Write the registration, bindings and stubs of a library."""

import argparse
import sys
from pathlib import Path

from opsmith import output
from opsmith.cli import project
from opsmith.lower.checks import check_kernels
from opsmith.settings import ABIS

_STALE_FILES_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    project.add_yaml_arguments(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: generated")
    parser.add_argument("--abi", choices=ABIS, help="the libtorch interface to target")
    parser.add_argument(
        "--check",
        action="store_true",
        help="write nothing; fail if the output is stale",
    )


def run(arguments: argparse.Namespace) -> int:
    # Imported here so that the other commands do not wait for Jinja.
    from opsmith.lower.files import lower
    from opsmith.render import render

    settings = project.settings_for(arguments)
    library, report = project.read_named(settings)
    check_kernels(library, report)
    if project.show(report) != project.FINE:
        return project.FINDINGS
    folder = arguments.out or settings.out
    plan = output.plan(folder, render(lower(library)))
    if not arguments.check:
        output.apply(plan)
        print(f"{folder}: {len(plan.writes)} written, {len(plan.removals)} removed")
        return project.FINE
    stale = sorted([*plan.writes, *plan.removals])
    for path in stale[:_STALE_FILES_SHOWN]:
        print(f"stale: {folder / path}", file=sys.stderr)
    if stale:
        print(
            f"  help: {len(stale)} out of date; run `opsmith generate`", file=sys.stderr
        )
    return project.FINDINGS if stale else project.FINE
