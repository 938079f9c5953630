"""What differs between two operators, and what is reported of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from opsmith.compat.calls import CONSUMERS, Call, Caller, spell
from opsmith.diagnostics import Diagnostic, Rule, Severity
from opsmith.model import Library, Operator


def change(before: str, after: str) -> str:
    """The example of a rule that compares two libraries."""
    return f"# before\n{before}\n# after\n{after}"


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

    @property
    def rule(self) -> Rule:
        return self.diagnostic.rule

    @property
    def is_error(self) -> bool:
        return self.rule.severity is Severity.ERROR


def finding(difference: Difference, operator: Operator, library: Library) -> Finding:
    """The difference, as the callers of `operator` meet it."""
    name, calls = operator.name, difference.calls
    consumers = {caller.consumer for caller in calls}
    quoted = next(caller for caller in Caller if caller in calls)
    return Finding(
        difference.diagnostic,
        name.local if name.namespace == library.namespace else str(name),
        tuple(consumer for consumer in CONSUMERS if consumer in consumers),
        difference.silent,
        spell(calls[quoted], quoted, operator),
    )
