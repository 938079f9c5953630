"""Write the registration, bindings and stubs of a library."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path

from opsmith import output
from opsmith.cli import project
from opsmith.diagnostics import Failure
from opsmith.lower.fragments import Fragment, read_fragment
from opsmith.lower.target import Target
from opsmith.model import Abi
from opsmith.read import load
from opsmith.settings import ABIS, Settings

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
    settings = replace(settings, abi=Abi(arguments.abi or settings.abi))
    library, report = project.read_named(settings)
    project.check_target(library, settings, report)
    if project.show(report) != project.FINE:
        return project.FINDINGS
    folder = arguments.out or settings.out
    target = Target(
        library.namespace,
        settings.package or library.namespace,
        settings.abi,
        settings.chosen_bindings(),
        settings.namespace_macro,
        settings.config_header,
    )
    library = project.as_registered(library, settings)
    files = render(lower(library, target, _fragments(settings)))
    if not arguments.check:
        done = output.update(folder, files)
        print(f"{folder}: {len(done.writes)} written, {len(done.removals)} removed")
        return project.FINE
    stale = output.plan(folder, files).stale
    for path in stale[:_STALE_FILES_SHOWN]:
        print(f"stale: {folder / path}", file=sys.stderr)
    if stale:
        print(
            f"  help: {len(stale)} out of date; run `opsmith generate`", file=sys.stderr
        )
    return project.FINDINGS if stale else project.FINE


def _fragments(settings: Settings) -> dict[str, Fragment]:
    if settings.stubs is None:
        return {}
    if not settings.stubs.is_dir():
        help = "the `stubs` setting names a folder of files such as _ops.pyi"
        raise Failure(f"{settings.stubs} is not a folder", help)
    return {
        path.stem: read_fragment(load(path)) for path in settings.stubs.glob("*.pyi")
    }
