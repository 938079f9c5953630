"""What the commands that read YAML have in common."""

import argparse
import os
import sys
from dataclasses import replace
from pathlib import Path

from opsmith.compat.revision import tracked_settings_files
from opsmith.diagnostics import Diagnostic, Failure, Report
from opsmith.diagnostics.formats import as_text, printable
from opsmith.lower import checks
from opsmith.lower.stable import for_stable
from opsmith.lower.target import Bindings
from opsmith.model import Abi, Library
from opsmith.read import load, read_library
from opsmith.schema.names import is_cpp_identifier
from opsmith.settings import Settings, find_settings

FINE, FINDINGS, COULD_NOT = 0, 1, 2

# Stands in when no namespace is set, for the commands that can do without one.
UNNAMED = "_unnamed"

OPERATOR_HELP = "a name, for all its overloads, or name.overload"


def add_yaml_arguments(
    parser: argparse.ArgumentParser, metavar: str = "YAML", kinds: str = ""
) -> None:
    parser.add_argument(
        "yaml",
        nargs="*",
        type=Path,
        metavar=metavar,
        help=f"{kinds}default: the `yaml` setting, or native_functions.yaml",
    )
    parser.add_argument("--namespace", help="as in torch.ops.NAMESPACE")


def spellings(namespace: str, operator: str) -> set[str]:
    """The words that name `name.overload` on the command line."""
    name, _, overload = operator.partition(".")
    local = {name, f"{name}.{overload or 'default'}"}
    return local | {f"{namespace}::{each}" for each in local}


def nearest_settings(arguments: argparse.Namespace) -> Settings:
    named = (path if path.is_dir() else path.parent for path in arguments.yaml[:1])
    return find_settings(*named, Path())


def settings_for(arguments: argparse.Namespace) -> Settings:
    """The nearest settings, under the flags that were given."""
    return _under_flags(nearest_settings(arguments), arguments)


def each_library(arguments: argparse.Namespace) -> list[Settings]:
    """The one that is named or is here, or else all that git tracks below here."""
    here = settings_for(arguments)
    if arguments.yaml or here.file or here.yaml[0].exists():
        return [here]
    below = (find_settings(file.parent) for file in tracked_settings_files())
    by_file = {settings.file: settings for settings in below if settings.file}
    return [_under_flags(each, arguments) for each in by_file.values()] or [here]


def repository_of(path: Path) -> Path | None:
    whole = Path(os.path.abspath(path))
    return next(
        (top for top in (whole, *whole.parents) if (top / ".git").exists()), None
    )


def from_root(found: Diagnostic) -> Diagnostic:
    """With its file named from the top of the repository, as an annotation needs."""
    source = found.span.source
    file = Path(os.path.abspath(source.name))
    root = repository_of(file)
    name = file.relative_to(root).as_posix() if root else source.name
    return replace(found, span=found.span._replace(source=replace(source, name=name)))


def _under_flags(settings: Settings, arguments: argparse.Namespace) -> Settings:
    namespace = (
        settings.namespace if arguments.namespace is None else arguments.namespace
    )
    if namespace is not None and not is_cpp_identifier(namespace):
        help = "use letters, digits and `_`, and no C++ keyword"
        raise Failure(f"`{namespace}` cannot be a namespace", help)
    yaml = tuple(dict.fromkeys(arguments.yaml)) or settings.yaml
    return replace(settings, yaml=yaml, namespace=namespace)


def read(settings: Settings, report: Report) -> Library:
    sources = [load(path) for path in settings.yaml]
    return read_library(sources, settings.namespace or UNNAMED, report)


def read_named(settings: Settings) -> tuple[Library, Report]:
    """The library, for a command whose output holds its namespace."""
    report = Report()
    library = read(settings, report)
    if settings.namespace is None and not report.error_count:
        namespaces = {operator.name.namespace for operator in library.operators}
        if len(namespaces) != 1 or UNNAMED in namespaces:
            help = 'pass --namespace, or set `namespace = "..."` in [tool.opsmith]'
            raise Failure("the library has no namespace", help)
        library = replace(library, namespace=namespaces.pop())
    return library, report


def check_target(library: Library, settings: Settings, report: Report) -> None:
    checks.check_target(library, settings.abi, settings.chosen_bindings(), report)


def as_registered(library: Library, settings: Settings) -> Library:
    is_built = settings.chosen_bindings() is not Bindings.ONLY
    return for_stable(library) if is_built and settings.abi is Abi.STABLE else library


def note(text: str) -> None:
    print(f"opsmith: note: {printable(text)}", file=sys.stderr)


def show(report: Report) -> int:
    """Prints the diagnostics beside a command's own output; gives the exit code."""
    sys.stderr.write(as_text(report.diagnostics))
    return FINDINGS if report.error_count else FINE
