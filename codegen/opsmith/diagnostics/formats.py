"""Diagnostics for a terminal, for a program, and as GitHub annotations."""

import json
import unicodedata
from collections.abc import Callable, Sequence

from opsmith.diagnostics.report import Diagnostic
from opsmith.diagnostics.source import Span

_EXCERPT_WIDTH = 160


def printable(text: str) -> str:
    """Text from a user's file, unable to steer a terminal or start a new line."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def columns(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def excerpt(span: Span) -> list[str]:
    """The span's first source line, and under it the marks."""
    lines = span.source.lines
    line = lines[span.line - 1] if span.line <= len(lines) else ""
    start = span.column - 1
    end = span.end_column - 1 if span.end_line == span.line else len(line)
    reach = 2 * _EXCERPT_WIDTH + 1
    parts = line[max(start - reach, 0) : start], line[start : min(end, start + reach)]
    before, marked, after = map(printable, (*parts, line[end : end + reach]))
    if len(before) > _EXCERPT_WIDTH:
        before = "..." + before[-_EXCERPT_WIDTH // 2 :]
    marked = marked[:_EXCERPT_WIDTH]
    shown = before + marked + after
    if len(shown) > 2 * _EXCERPT_WIDTH:
        shown = shown[: 2 * _EXCERPT_WIDTH] + "..."
    number = str(span.line)
    marks = " " * columns(before) + "^" * max(1, columns(marked))
    return [f" {number} | {shown}", f" {' ' * len(number)} | {marks}"]


def annotation(level: str, span: Span, title: str, lines: Sequence[str]) -> str:
    """A GitHub Actions workflow command that marks `span`."""

    def data(text: str) -> str:
        return printable(text).replace("%", "%25")

    def attribute(text: str) -> str:
        return data(text).replace(":", "%3A").replace(",", "%2C")

    place = f"file={attribute(span.source.name)},line={span.line},col={span.column}"
    return f"::{level} {place},title={attribute(title)}::{'%0A'.join(map(data, lines))}"


def headline(found: Diagnostic) -> str:
    label = f"{found.rule.severity.value}[{found.rule.name}]"
    return printable(f"{found.span}: {label}: {found.message}")


def as_text(diagnostics: Sequence[Diagnostic]) -> str:
    lines = []
    for found in diagnostics:
        lines.append(headline(found))
        lines += [*excerpt(found.span), f"  help: {printable(found.help)}", ""]
    return "".join(f"{line}\n" for line in lines)


def as_json(diagnostics: Sequence[Diagnostic]) -> str:
    findings = [
        {
            "rule": found.rule.name,
            "severity": found.rule.severity.value,
            "file": found.span.source.name,
            "line": found.span.line,
            "column": found.span.column,
            "message": found.message,
            "help": found.help,
        }
        for found in diagnostics
    ]
    return json.dumps({"findings": findings}, indent=2) + "\n"


def as_github(diagnostics: Sequence[Diagnostic]) -> str:
    return "".join(
        annotation(
            found.rule.severity.value,
            found.span,
            found.rule.name,
            [found.message, f"help: {found.help}"],
        )
        + "\n"
        for found in diagnostics
    )


FORMATS: dict[str, Callable[[Sequence[Diagnostic]], str]] = {
    "text": as_text,
    "json": as_json,
    "github": as_github,
}
