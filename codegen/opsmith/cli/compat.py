"""Compare with an earlier version, and say who breaks."""

import argparse
import datetime
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from opsmith.cli import explain, project
from opsmith.compat.calls import CONSUMERS
from opsmith.compat.compare import backward
from opsmith.compat.dialects import read_baseline
from opsmith.compat.formats import FORMATS
from opsmith.compat.forward import FORWARD_RULES, forward
from opsmith.compat.revision import Revision
from opsmith.compat.waivers import WAIVER_EXPIRED, WAIVER_UNUSED, Waiver, waive
from opsmith.diagnostics import Failure, Report, Source, did_you_mean
from opsmith.diagnostics.formats import as_text, printable
from opsmith.read import load
from opsmith.settings import Settings, recorded_settings

# The namespace in quoted calls, when none is set.
_ANY_NAMESPACE = "ns"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    project.add_yaml_arguments(parser)
    parser.add_argument(
        "--against",
        required=True,
        action="append",
        metavar="FILE|GITREF",
        help="the baseline; repeat it for a baseline of several files",
    )
    parser.add_argument(
        "--consumers",
        action="append",
        metavar="LIST",
        help=f"whose breaks count; default: {','.join(CONSUMERS)}",
    )
    parser.add_argument(
        "--forward",
        action="store_true",
        help="ask whether programs saved with this version work with the baseline",
    )
    parser.add_argument("--format", choices=FORMATS, default="text")


def run(arguments: argparse.Namespace) -> int:
    settings = project.settings_for(arguments)
    consumers = _consumers(arguments.consumers or CONSUMERS, arguments.forward)
    waivers = _waivers(settings, arguments.forward)
    sources, earlier_namespace = _baseline(arguments, settings)
    namespace = settings.namespace or earlier_namespace or _ANY_NAMESPACE
    report = Report()
    current = project.read(replace(settings, namespace=namespace), report)
    if report.error_count:
        sys.stderr.write(as_text(report.errors))
        raise Failure("cannot compare a library that has errors", "mend those above")
    baseline, skipped = read_baseline(
        sources, arguments.namespace or earlier_namespace or namespace
    )
    if skipped:
        keys = ", ".join(f"`{key}`" for key in skipped)
        _note(f"the baseline's unknown keys were skipped: {keys}")
    findings = (forward if arguments.forward else backward)(baseline, current)
    today = datetime.datetime.now(datetime.UTC).date()
    verdict = waive(findings, waivers, namespace, today).for_consumers(consumers)
    sys.stdout.write(FORMATS[arguments.format](verdict))
    has_errors = any(finding.is_error for finding in verdict.findings)
    return project.FINDINGS if has_errors else project.FINE


def _note(text: str) -> None:
    print(f"opsmith: note: {printable(text)}", file=sys.stderr)


def _consumers(lists: Sequence[str], is_forward: bool) -> list[str]:
    words = [word.strip() for each in lists for word in each.split(",")]
    for word in words:
        if word not in CONSUMERS:
            raise Failure(f"unknown consumer `{word}`", did_you_mean(word, CONSUMERS))
    if is_forward and not {"export", "torchscript"} & set(words):
        message = "`--forward` is about saved programs, and these consumers save none"
        raise Failure(message, "add `export` or `torchscript` to `--consumers`")
    return words


def _waivers(settings: Settings, is_forward: bool) -> list[Waiver]:
    """Those that this direction of comparison can use."""
    if not settings.waivers:
        return []
    rules = explain.all_rules("opsmith.compat")
    del rules[WAIVER_EXPIRED.name], rules[WAIVER_UNUSED.name]
    for waiver in settings.waivers:
        if waiver.rule not in rules:
            message = f"{waiver.span}: `{waiver.rule}` is not a rule that can be waived"
            raise Failure(message, did_you_mean(waiver.rule, rules))
    return [
        waiver
        for waiver in settings.waivers
        if (rules[waiver.rule] in FORWARD_RULES) == is_forward
    ]


def _is_file(name: str) -> bool:
    # A folder may share its name with a branch.
    return os.path.exists(name) and not os.path.isdir(name)


def _baseline(
    arguments: argparse.Namespace, settings: Settings
) -> tuple[list[Source], str | None]:
    """Its files, and its namespace if it recorded one."""
    names = list(dict.fromkeys(arguments.against))
    absent = [name for name in names if not _is_file(name)]
    if not absent:
        return [load(Path(name)) for name in names], None
    if len(names) > 1:
        help = "give `--against` one git ref, or files that exist"
        raise Failure(f"`{absent[0]}` is not a file", help)
    load(settings.yaml[0])  # Its folder says which repository is meant.
    revision = Revision(names[0], settings.yaml[0].parent)
    recorded = _settings_at(revision, settings)
    # Files named on the command line may be only a part of the library.
    named = {path.resolve() for path in settings.yaml}
    is_whole = not arguments.yaml or named == {
        path.resolve() for path in project.nearest_settings(arguments).yaml
    }
    paths = recorded.yaml if recorded and is_whole else settings.yaml
    return _files_at(revision, paths), recorded.namespace if recorded else None


def _settings_at(revision: Revision, settings: Settings) -> Settings | None:
    folder = (settings.file or settings.yaml[0]).parent.resolve()
    for each in (folder, *folder.parents):
        file = each / "pyproject.toml"
        source = revision.read(file) if each.is_relative_to(revision.root) else None
        if source and (recorded := recorded_settings(file, source)):
            return recorded
    return None


def _files_at(revision: Revision, paths: Sequence[Path]) -> list[Source]:
    sources = []
    for path in paths:
        source = revision.read(path)
        if source is None and (earlier := revision.earlier_path(path)):
            source = revision.read(earlier)
        if source is not None:
            sources.append(source)
            continue
        absence = f"`{revision.ref}` has no {os.path.relpath(path)}"
        if vanished := revision.vanished_libraries():
            raise Failure(
                f"{absence}, but has operators in {os.path.relpath(vanished[0])}",
                "if that file was moved, `git add` it, or give `--against` a copy",
            )
        _note(f"{absence} yet, so its operators are all new")
    return sources
