"""Report the mistakes in a library's YAML."""

import argparse
import sys

from opsmith.cli import project
from opsmith.diagnostics import Report
from opsmith.diagnostics.formats import FORMATS
from opsmith.lower.checks import check_kernels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    project.add_yaml_arguments(parser)
    parser.add_argument("--format", choices=FORMATS, default="text")


def run(arguments: argparse.Namespace) -> int:
    report = Report()
    check_kernels(project.read(project.settings_for(arguments), report), report)
    sys.stdout.write(FORMATS[arguments.format](report.diagnostics))
    return project.FINDINGS if report.error_count else project.FINE
