"""Print the operators of an existing library as YAML."""

import argparse
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from opsmith.cli import cpp_flags, project
from opsmith.diagnostics import Failure, Report, Severity, Source, did_you_mean
from opsmith.importing import live, writing
from opsmith.importing.cpp import read_cpp
from opsmith.importing.cpp.files import HEADER_SUFFIXES
from opsmith.importing.entries import Entry, make_entries
from opsmith.importing.executorch import read_executorch
from opsmith.importing.found import Found, Problem
from opsmith.importing.header import add_to_header
from opsmith.importing.namespaces import settle_namespaces
from opsmith.read import read_library

_YAML_SUFFIXES = (".yaml", ".yml")
_SOURCES = "a C++ file or folder, an ExecuTorch YAML, or torch.ops.NAMESPACE"

_Named = TypeVar("_Named", Entry, Problem)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=_SOURCES)
    parser.add_argument(
        "--namespace", help="the library's own, which schemas then omit"
    )
    for flag, name, metavar, help in (
        ("--only", "only", "OP", project.OPERATOR_HELP),
        ("--load", "load", "LIBRARY", "a module or shared library, for torch.ops"),
    ):
        parser.add_argument(
            flag, dest=name, action="append", default=[], metavar=metavar, help=help
        )
    cpp_flags.add_arguments(parser)
    kernels = parser.add_mutually_exclusive_group()
    kernels.add_argument(
        "--keep-kernels",
        action="store_true",
        help="import only the schemas, and leave every m.impl in the C++",
    )
    kernels.add_argument(
        "--declare",
        type=Path,
        metavar="HEADER",
        help="add the kernels that no header declares to this one",
    )
    parser.set_defaults(yaml=[])


def run(arguments: argparse.Namespace) -> int:
    settings = project.settings_for(arguments)
    own = settings.namespace or ""

    def check(source: Source, report: Report) -> None:
        library = read_library([source], own or project.UNNAMED, report)
        project.check_target(library, settings, report)

    found = settle_namespaces(_read(arguments), own)
    entries, problems = make_entries(found, own)
    if not entries and not problems:
        help = "name the files that have `TORCH_LIBRARY`; pybind11 functions are none"
        raise Failure(f"found no operator in {', '.join(arguments.sources)}", help)
    if arguments.only:
        _check_named(arguments.only, [*entries, *problems])
        entries = _chosen(entries, arguments.only)
        problems = _chosen(problems, arguments.only)
    entries, refusals = writing.accepted(entries, check)
    problems = [*dict.fromkeys(problems + refusals)]
    if declarations := [each for entry in entries for each in entry.declarations]:
        add_to_header(arguments.declare, declarations)
    sys.stdout.write(writing.document(entries, problems, found.remarks))
    # What --only prints is for appending to a file, which `[]` would spoil.
    if not entries and not arguments.only:
        print("[]")
    sys.stderr.write(writing.as_text(problems))
    lost = sum(problem.severity is Severity.ERROR for problem in problems)
    print(f"{len(entries)} imported, {lost} could not be", file=sys.stderr)
    return project.FINDINGS if lost else project.FINE


def _read(arguments: argparse.Namespace) -> Found:
    namespaces, paths = [], []
    for source in dict.fromkeys(arguments.sources):
        if os.path.exists(source):
            paths.append(Path(source))
        elif source.startswith(live.PREFIX):
            namespaces.append(source.removeprefix(live.PREFIX))
        else:
            raise Failure(f"{source} does not exist", f"a source is {_SOURCES}")
    yamls = [path for path in paths if path.suffix in _YAML_SUFFIXES]
    cpp = [path for path in paths if path not in yamls]
    if arguments.load and not namespaces:
        raise Failure("--load has no effect here", "also name torch.ops.NAMESPACE")
    if (arguments.keep_kernels or arguments.declare) and not cpp:
        flag = "--declare" if arguments.declare else "--keep-kernels"
        raise Failure(f"{flag} has no effect here", "it is for C++ sources")
    if arguments.declare and arguments.declare.suffix not in HEADER_SUFFIXES:
        help = f"its name ends in one of {', '.join(HEADER_SUFFIXES)}"
        raise Failure(f"{arguments.declare} is not a header", help)
    options = replace(
        cpp_flags.options(arguments, cpp),
        keeps_kernels=arguments.keep_kernels,
        header=arguments.declare,
    )
    found = Found()
    read_cpp(cpp, options, found)
    for path in yamls:
        read_executorch(path, found)
    for namespace in namespaces:
        live.read_live(namespace, arguments.load, found)
    return found


def _spellings(item: Entry | Problem) -> set[str]:
    return project.spellings(item.namespace, item.operator)


def _check_named(words: Sequence[str], items: Sequence[Entry | Problem]) -> None:
    for word in words:
        if not any(word in _spellings(item) for item in items):
            names = [item.operator for item in items]
            help = did_you_mean(word, names, "without --only, all are printed")
            raise Failure(f"no operator is named `{word}`", help)


def _chosen(items: list[_Named], words: Sequence[str]) -> list[_Named]:
    """A problem with no known operator may concern any of them, so it stays."""
    return [item for item in items if not item.operator or _spellings(item) & {*words}]
