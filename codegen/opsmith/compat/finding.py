"""What differs between two operators, and what is reported of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from opsmith.compat.calls import CONSUMERS, Call, Caller, spell
from opsmith.diagnostics import Diagnostic, Rule, Severity
from opsmith.model import Library, Operator
from opsmith.schema import Name


def change(before: str, after: str) -> str:
    """The example of a rule that compares two libraries."""
    return f"# before\n{before}\n# after\n{after}"


NOT_COMPARED = Rule(
    "not-compared",
    """Part of an operator is missing from one version, so a break could go unseen.

    `opsmith import` leaves a `# Not imported:` comment for each registration that it
    could not read. Such an operator or kernel counts as neither kept nor removed. A
    baseline's rule or formula that this opsmith cannot read is not compared, nor in the
    namespace `aten` are gradients and the order of overloads.""",
    change(
        "- func: f(Tensor x) -> Tensor",
        "[]\n# Not imported: ops.cpp:7: f: it is defined in a loop",
    ),
    Severity.WARNING,
)


@dataclass(frozen=True)
class Difference:
    diagnostic: Diagnostic
    subject: str
    """What differs, in words that hold in either direction."""
    calls: Mapping[Caller, Call]
    """For each caller that breaks, a call that shows it."""
    silent: bool = False


def for_each(callers: Iterable[Caller], call: Call) -> dict[Caller, Call]:
    return dict.fromkeys(callers, call)


@dataclass(frozen=True)
class Finding:
    diagnostic: Diagnostic
    operator: str
    breaks: tuple[str, ...] = ()
    silent: bool = False
    """Whether some call goes on, with another result and no error."""
    call: str = ""
    cause: Rule | None = None
    """The rule that found the difference, which `--forward` reports under its own."""

    @property
    def rule(self) -> Rule:
        return self.diagnostic.rule

    @property
    def is_error(self) -> bool:
        return self.rule.severity is Severity.ERROR


def label(name: Name, library: Library) -> str:
    """How findings and waivers name an operator."""
    return name.local if name.namespace == library.namespace else str(name)


def finding(difference: Difference, operator: Operator, library: Library) -> Finding:
    """The difference, as the callers of `operator` meet it."""
    calls = difference.calls
    consumers = {caller.consumer for caller in calls}
    quoted = next(caller for caller in Caller if caller in calls)
    return Finding(
        difference.diagnostic,
        label(operator.name, library),
        tuple(consumer for consumer in CONSUMERS if consumer in consumers),
        difference.silent,
        spell(calls[quoted], quoted, operator),
        difference.diagnostic.rule,
    )
