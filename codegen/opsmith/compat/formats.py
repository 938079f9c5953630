"""A verdict for a terminal, for a program, as GitHub annotations and as Markdown."""

import json
import re
from collections import defaultdict
from collections.abc import Callable

from opsmith.compat.finding import NOT_COMPARED, Finding
from opsmith.compat.waivers import Verdict
from opsmith.diagnostics.formats import annotation, headline, printable


def _who(finding: Finding) -> str:
    return ", ".join(finding.breaks) + " (silently)" * finding.silent


def _details(finding: Finding) -> list[str]:
    details = {
        "breaks": _who(finding),
        "call": finding.call,
        "help": finding.diagnostic.help,
    }
    return [f"{label}: {text}" for label, text in details.items() if text]


def _summary(verdict: Verdict) -> str:
    errors = sum(finding.is_error for finding in verdict.findings)
    unknown = sum(finding.rule is NOT_COMPARED for finding in verdict.findings)
    warnings = len(verdict.findings) - errors - unknown
    parts = [f"{errors or 'no'} breaking change{'s' * (errors != 1)}"]
    parts += [f"{warnings} warning{'s' * (warnings != 1)}"] * bool(warnings)
    parts += [f"{unknown} not compared"] * bool(unknown)
    parts += [f"{len(verdict.waived)} waived"] * bool(verdict.waived)
    return ", ".join(parts)


def as_text(verdict: Verdict) -> str:
    lines = []
    for finding in verdict.findings:
        lines.append(headline(finding.diagnostic))
        lines += [*(f"  {line}" for line in _details(finding)), ""]
    for finding, waiver in verdict.waived:
        lines.append(f"waived[{waiver.rule}]: `{finding.operator}`: {waiver.reason}")
    return "".join(f"{printable(line)}\n" for line in (*lines, _summary(verdict)))


def as_json(verdict: Verdict) -> str:
    findings = [
        {
            "rule": finding.rule.name,
            "severity": finding.rule.severity.value,
            "operator": finding.operator,
            "file": finding.diagnostic.span.source.name,
            "line": finding.diagnostic.span.line,
            "column": finding.diagnostic.span.column,
            "breaks": finding.breaks,
            "silent": finding.silent,
            "call": finding.call or None,
            "message": finding.diagnostic.message,
            "help": finding.diagnostic.help,
        }
        for finding in verdict.findings
    ]
    return json.dumps({"findings": findings}, indent=2) + "\n"


def as_github(verdict: Verdict) -> str:
    return "".join(
        annotation(
            finding.rule.severity.value,
            finding.diagnostic.span,
            finding.rule.name,
            [finding.diagnostic.message, *_details(finding)],
        )
        + "\n"
        for finding in verdict.findings
    )


def _code(text: str) -> str:
    """Inside a code span nothing is markup, a link or a mention."""
    text = printable(text)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * (len(fence) > 1)
    return f"{fence}{padding}{text}{padding}{fence}"


def _prose(text: str) -> str:
    """Our own sentence, which quotes whatever it has from a file in backticks."""
    words = text.split("`")[::2]
    # A quoted backtick would turn the rest of the quotation into prose.
    is_plain = text.count("`") % 2 == 0 and all(
        re.fullmatch(r"[\w ,;'-]*(?:(?::|\+\+) [\w ,;'-]*)*", each) and "_" not in each
        for each in words
    )
    return printable(text) if is_plain and "``" not in text else _code(text)


def as_markdown(verdict: Verdict) -> str:
    lines = [f"### Operator compatibility: {_summary(verdict)}", ""]
    for finding in verdict.findings:
        found = finding.diagnostic
        label = f"**{found.rule.severity.value}** `{found.rule.name}`"
        lines.append(f"- {label} at {_code(str(found.span))}: {_prose(found.message)}")
        if finding.breaks:
            lines.append(f"  - Breaks: {_who(finding)}")
        if finding.call:
            lines.append(f"  - Call: {_code(finding.call)}")
        lines.append(f"  - Help: {_prose(found.help)}")
    for finding, waiver in verdict.waived:
        operator, reason = _code(finding.operator), _code(waiver.reason)
        lines.append(f"- **waived** `{finding.rule.name}` for {operator}: {reason}")
    return "\n".join(lines).rstrip() + "\n"


def as_release(verdict: Verdict) -> str:
    """Markdown for a release's notes, with all the overloads of a name together."""
    sections: dict[str, list[tuple[str, str]]] = {"Breaking": [], "To check": []}
    for finding, waiver in [*((f, None) for f in verdict.findings), *verdict.waived]:
        text = _prose(finding.diagnostic.message)
        text += f". Breaks: {_who(finding)}" if finding.breaks else ""
        text += f". Intended: {_code(waiver.reason)}" if waiver else ""
        title = "Breaking" if finding.is_error else "To check"
        sections[title].append((finding.operator, text))
    sections["Added"] = [(a.operator, _prose(a.description)) for a in verdict.additions]
    lines = [f"## Operators: {_summary(verdict)}"]
    for title, items in sections.items():
        by_name = defaultdict(list)
        for operator, text in items:
            by_name[operator.partition(".")[0]].append(text)
        lines += ["", f"### {title}", ""] * bool(items)
        for name, texts in sorted(by_name.items()):
            lines.append(f"- {_code(name) if name else 'Unknown'}")
            lines += [f"  - {text}" for text in texts]
    return "\n".join(lines) + "\n"


FORMATS: dict[str, Callable[[Verdict], str]] = {
    "text": as_text,
    "json": as_json,
    "github": as_github,
    "markdown": as_markdown,
    "release": as_release,
}
