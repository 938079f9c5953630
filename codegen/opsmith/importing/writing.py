"""Writes entries as a YAML that opsmith accepts, and problems as text."""

import bisect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import yaml

from opsmith.diagnostics import Report, Severity, Source, Span
from opsmith.diagnostics.formats import excerpt, printable
from opsmith.importing.entries import Entry
from opsmith.importing.found import Problem, line_of


def accepted(
    entries: list[Entry], check: Callable[[Source, Report], None]
) -> tuple[list[Entry], list[Problem]]:
    """Those in which `check` finds no error, and the error of each other."""
    problems: list[Problem] = []
    while True:
        texts, report = [_as_yaml(entry) for entry in entries], Report()
        source = Source("the imported YAML", "".join(texts) or "[]")
        check(source, report)
        last_lines = [*itertools.accumulate(text.count("\n") for text in texts)]
        refused = {
            bisect.bisect_left(last_lines, found.span.line): found
            for found in reversed(report.errors)
        }
        if not refused:
            return entries, problems
        for index, found in sorted(refused.items()):
            entry = entries[index]
            message = found.message.partition(f", at {source.name}")[0]
            name = entry.namespace, entry.operator
            problems.append(Problem(entry.places[0], message, found.help, *name))
        entries = [entry for index, entry in enumerate(entries) if index not in refused]


def document(
    entries: Sequence[Entry], problems: Sequence[Problem], remarks: Iterable[str]
) -> str:
    """Each problem is also a comment, so the file says what it lacks."""
    about: dict[tuple[str, str], list[Problem]] = {}
    for problem in problems:
        about.setdefault((problem.namespace, problem.operator), []).append(problem)
    parts = [_comment(dict.fromkeys(remarks))]
    for entry in entries:
        own = about.pop((entry.namespace, entry.operator), [])
        notes = (f"{_label(p)}: {line_of(p.place)}: {p.message}" for p in own)
        parts.append(_comment([*_origin(entry), *notes]) + _as_yaml(entry))
    rest = (problem for group in about.values() for problem in group)
    parts += [_comment(f"{_label(p)}: {line_of(p.place)}: {said(p)}" for p in rest)]
    return "\n".join(filter(None, parts))


def as_text(problems: Iterable[Problem]) -> str:
    lines = []
    for problem in problems:
        place, severity = problem.place, problem.severity.value
        lines.append(printable(f"{place}: {severity}: {said(problem)}"))
        lines += excerpt(place) if isinstance(place, Span) else []
        lines += [f"  help: {printable(problem.help)}", ""]
    return "".join(f"{line}\n" for line in lines)


def _as_yaml(entry: Entry) -> str:
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    return yaml.dump([entry.keys], Dumper=dumper, sort_keys=False, width=1 << 30)


def _origin(entry: Entry) -> Iterator[str]:
    lines: dict[str, dict[str, None]] = {}
    for place in entry.places:
        if isinstance(place, Span):
            lines.setdefault(place.source.name, {})[str(place.line)] = None
    if lines:
        yield "From " + " ".join(f"{file}:{','.join(n)}" for file, n in lines.items())
    if entry.kept_keys:
        yield f"The library has kernels for {', '.join(entry.kept_keys)}"


def _label(problem: Problem) -> str:
    return "Not imported" if problem.severity is Severity.ERROR else "Note"


def said(problem: Problem) -> str:
    name = "::".join(filter(None, (problem.namespace, problem.operator)))
    return printable(f"{name}: " * bool(problem.operator) + problem.message)


def _comment(lines: Iterable[str]) -> str:
    return "".join(f"# {printable(line)}\n" for line in lines)
