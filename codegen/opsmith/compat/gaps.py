"""Allows for what a YAML lacks: what `opsmith import` or PyTorch has left out of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from opsmith.compat import backends, names
from opsmith.compat.finding import NOT_COMPARED, Finding, label
from opsmith.diagnostics import Source, Span
from opsmith.model import Library

_COMMENT = re.compile(
    r"""\s*\#\ Not\ imported:\ *
    (?:(?:torch\.ops\.\S+|.*?:\d+):\ )?
    (?:(?:(?P<namespace>\w+)::)?(?P<local>[\w.]+):\ )?
    (?P<reason>.*)""",
    re.VERBOSE,
)
_REMOVALS = (names.OPERATOR_REMOVED, names.OVERLOAD_REMOVED, names.DEPRECATED_REMOVED)
_ABOUT_KERNELS = (
    *(backends.DISPATCH_KEY_REMOVED, backends.FAKE_REMOVED),
    backends.GRADIENT_REMOVED,
)
_NOT_IN_PYTORCHS_YAML = {
    backends.GRADIENT_REMOVED: "`derivatives.yaml` may give it a gradient",
    names.CALL_CAPTURED: "the order of its overloads is that of linking",
}
_HELP = "compare it by hand; `opsmith import` prints how to get it into the YAML"


@dataclass(frozen=True)
class Gap:
    operator: str
    """As in a finding. Empty if the importer could not tell."""
    reason: str
    span: Span


@dataclass(frozen=True)
class Gaps:
    """Those of one version."""

    named: dict[str, Gap]
    unnamed: list[Gap]
    defined: set[str]

    def lacks(self, operator: str) -> bool:
        """Whether the library has it, and the YAML does not."""
        return operator in self.named and operator not in self.defined


def read_gaps(sources: Sequence[Source], library: Library, is_unnamed: bool) -> Gaps:
    """`is_unnamed` says that the library's namespace is only a stand-in."""
    gaps = [gap for source in sources for gap in _gaps_in(source, library, is_unnamed)]
    return Gaps(
        {gap.operator: gap for gap in gaps if gap.operator},
        [gap for gap in gaps if not gap.operator],
        {label(name, library) for name in library.by_name},
    )


def _gaps_in(source: Source, library: Library, is_unnamed: bool) -> Iterator[Gap]:
    entries = {
        operator.text.span.line: label(operator.name, library)
        for operator in library.operators
        if operator.is_entry and operator.text.span.source is source
    }
    written = {name.namespace for name in library.by_name}
    for number, line in enumerate(source.lines, 1):
        if not (comment := _COMMENT.match(line)):
            continue
        namespace, operator = comment["namespace"], comment["local"]
        is_own = namespace in (None, library.namespace)
        if not is_own and (namespace in written or not is_unnamed):
            operator = f"{namespace}::{operator}"
        if operator is None:
            operator = entries.get(_end_of_comments(source, number), "")
        span = Span(source, number, line.index("#") + 1, number, len(line) + 1)
        yield Gap(operator, comment["reason"], span)


def _end_of_comments(source: Source, number: int) -> int:
    """The first line after `number` that is none. A lost kernel's entry is there."""
    while number < len(source.lines) and source.lines[number].lstrip()[:1] == "#":
        number += 1
    return number + 1


def allow_for_gaps(
    findings: Sequence[Finding], baseline: Gaps, current: Gaps, is_forward: bool
) -> list[Finding]:
    """Without what only a gap suggests, and with a notice for each gap."""
    source, target = (current, baseline) if is_forward else (baseline, current)

    def is_explained(finding: Finding) -> bool:
        operator = finding.operator
        if finding.cause is backends.GRADIENT_REMOVED and operator in source.named:
            return True  # The lost kernel may have hidden the composite's gradient.
        is_about_kernels = finding.cause in _ABOUT_KERNELS
        return target.lacks(operator) or (operator in target.named and is_about_kernels)

    kept = [finding for finding in findings if not is_explained(finding)]
    if len(target.unnamed) > len(source.unnamed):
        kept = [_in_doubt(f) if f.cause in _REMOVALS else f for f in kept]
    gaps = [*(baseline.named | current.named).values(), *current.unnamed]
    reasons = {gap.reason for gap in current.unnamed}
    gaps += [gap for gap in baseline.unnamed if gap.reason not in reasons]
    return kept + [_notice(gap, current) for gap in gaps]


def _in_doubt(removal: Finding) -> Finding:
    help = "waive this if it is among the registrations that were not imported; or "
    diagnostic = removal.diagnostic
    return replace(removal, diagnostic=replace(diagnostic, help=help + diagnostic.help))


def _notice(gap: Gap, current: Gaps) -> Finding:
    name = gap.operator
    if not name:
        subject = "a registration of an unknown operator was not compared"
    elif name not in current.defined and name not in current.named:
        subject = f"`{name}` may have been removed: only the baseline mentions it"
    elif name in current.defined:
        subject = f"`{name}` was not compared in full"
    else:
        subject = f"`{name}` was not compared"
    message = f"{subject} (not imported: {gap.reason})"
    return Finding(NOT_COMPARED.at(gap.span, message, _HELP), name)


def allow_for_pytorch(finding: Finding) -> Finding:
    """For the namespace `aten`, which PyTorch registers from more than its YAML."""
    if finding.cause is None or finding.cause not in _NOT_IN_PYTORCHS_YAML:
        return finding
    found, reason = finding.diagnostic, _NOT_IN_PYTORCHS_YAML[finding.cause]
    message = f"by the YAML alone, {found.message}; but in PyTorch {reason}"
    notice = NOT_COMPARED.at(found.span, message, "try the call in both versions")
    return Finding(notice, finding.operator, call=finding.call)
