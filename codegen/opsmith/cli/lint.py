"""Report the mistakes in a library's YAML, and warn of likely ones."""

import argparse
import sys

from opsmith import advice
from opsmith.cli import project
from opsmith.diagnostics import Failure, Report, Rule, did_you_mean
from opsmith.diagnostics.formats import FORMATS
from opsmith.model import Abi
from opsmith.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    project.add_yaml_arguments(parser)
    parser.add_argument("--format", choices=FORMATS, default="text")


def run(arguments: argparse.Namespace) -> int:
    reports = [*map(_lint, project.each_library(arguments))]
    found = [each for report in reports for each in report.diagnostics]
    if arguments.format == "github":
        found = [*map(project.from_root, found)]
    sys.stdout.write(FORMATS[arguments.format](found))
    has_errors = any(report.error_count for report in reports)
    return project.FINDINGS if has_errors else project.FINE


def _lint(settings: Settings) -> Report:
    report = Report()
    library = project.read(settings, report)
    project.check_target(library, settings, report)
    ignored = _ignored(settings)
    # An entry with a mistake lacks parts, which the advice would complain about.
    for operator, found in [] if report.error_count else advice.advise(library):
        if not ignored & {found.rule.name, f"{found.rule.name}:{operator.name.local}"}:
            report.add(found)
    return report


def _ignored(settings: Settings) -> set[str]:
    names = [value.name for value in vars(advice).values() if isinstance(value, Rule)]
    for item in settings.ignore:
        if (name := item.partition(":")[0]) not in names:
            message = f"{settings.file}: `ignore` cannot hold `{name}`"
            raise Failure(message, did_you_mean(name, names))
    # The stable ABI has no SymInt to advise.
    moot = [advice.SIZE_NOT_SYMBOLIC.name] * (settings.abi is Abi.STABLE)
    return {*settings.ignore, *moot}
