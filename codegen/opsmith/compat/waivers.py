"""Accepts the breaks that a library's settings say are intended."""

import datetime
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from opsmith.compat.additions import Addition
from opsmith.compat.finding import Finding
from opsmith.diagnostics import Rule, Severity, Span

_EXAMPLE = """\
[[tool.opsmith.waivers]]
rule = "operator-removed"
operator = "f"
reason = "It never worked."\
"""

WAIVER_EXPIRED = Rule(
    "waiver-expired",
    """The date in a waiver's `expires` has passed, so it accepts nothing.

    A waiver holds through that day, in UTC.""",
    f"{_EXAMPLE}\nexpires = 2020-01-31",
    Severity.WARNING,
)
WAIVER_UNUSED = Rule(
    "waiver-unused",
    """A waiver matches no finding.

    Usually the baseline has moved past the change. Left in place, the waiver would
    hide the next break of its kind.""",
    _EXAMPLE,
    Severity.WARNING,
)


@dataclass(frozen=True)
class Waiver:
    rule: str
    operator: str
    """`f`, `f.overload` or `f.*`, with or without a namespace."""
    reason: str
    expires: datetime.date | None
    span: Span


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...]
    waived: tuple[tuple[Finding, Waiver], ...] = ()
    additions: tuple[Addition, ...] = ()

    def __add__(self, other: "Verdict") -> "Verdict":
        return Verdict(
            self.findings + other.findings,
            self.waived + other.waived,
            self.additions + other.additions,
        )

    def for_consumers(self, consumers: Sequence[str]) -> "Verdict":
        """Without the breaks that concern only others."""

        def counted(finding: Finding) -> tuple[str, ...]:
            return tuple(c for c in finding.breaks if c in consumers)

        return Verdict(
            tuple(
                replace(finding, breaks=counted(finding))
                for finding in self.findings
                if counted(finding) or not finding.breaks
            ),
            tuple(pair for pair in self.waived if counted(pair[0])),
            self.additions,
        )


def waive(
    findings: Sequence[Finding],
    waivers: Sequence[Waiver],
    namespace: str,
    today: datetime.date,
) -> Verdict:
    in_force = defaultdict(list)
    for waiver in waivers:
        if waiver.expires is None or waiver.expires >= today:
            operator = waiver.operator.removeprefix(f"{namespace}::")
            in_force[waiver.rule, operator.removesuffix(".default")].append(waiver)
    standing, waived, used = [], [], set()
    for finding in findings:
        rule, name = finding.rule.name, finding.operator
        matches = in_force[rule, name] + in_force[rule, f"{name.partition('.')[0]}.*"]
        used.update(matches)
        if matches:
            waived.append((finding, matches[0]))
        else:
            standing.append(finding)
    idle = (_idle(waiver, today) for waiver in waivers if waiver not in used)
    return Verdict((*standing, *idle), tuple(waived))


def _idle(waiver: Waiver, today: datetime.date) -> Finding:
    subject = f"the waiver of `{waiver.rule}` for `{waiver.operator}`"
    if waiver.expires and waiver.expires < today:
        rule, problem = WAIVER_EXPIRED, f"expired on {waiver.expires}"
        help = "remove it, or give it a later date"
    else:
        rule, problem = WAIVER_UNUSED, "matches no finding"
        help = "remove it, or check its rule and the overload's name"
    return Finding(rule.at(waiver.span, f"{subject} {problem}", help), waiver.operator)
