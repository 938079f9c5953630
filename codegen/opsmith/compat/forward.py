"""Whether what is saved with the current library works with the baseline."""

from collections.abc import Iterator
from dataclasses import replace

from opsmith.compat.calls import SAVED
from opsmith.compat.classes import class_problem
from opsmith.compat.compare import Comparison
from opsmith.compat.finding import Difference, Finding, change, finding
from opsmith.compat.names import CALL_CAPTURED
from opsmith.diagnostics import Diagnostic, Rule
from opsmith.model import Library, Operator

FORWARD_MISSING = Rule(
    "forward-missing",
    """With `--forward`: the baseline lacks an overload or a class, so programs that use
    it do not load there.

    A saved TorchScript module does not name its overloads, and still loads if another
    takes the same calls.""",
    change("[]", "- func: f(Tensor x) -> Tensor"),
)
FORWARD_DIFFERS = Rule(
    "forward-differs",
    """With `--forward`: the baseline refuses or misreads a call that can now be saved.

    Programs that use nothing new may still work, since defaults are not saved. One
    that passes a new argument fails to load if it is TorchScript, and runs without
    that argument if it is from `torch.export`.""",
    change("- func: f(Tensor x) -> Tensor", "- func: f(Tensor x, int k=2) -> Tensor"),
)
FORWARD_CAPTURED = Rule(
    "forward-captured",
    """With `--forward`: the baseline gives a saved call to another overload.

    A TorchScript module chooses its overloads again each time that it is loaded.""",
    change(
        "- func: f.any(Tensor x, Scalar k) -> Tensor\n"
        "- func: f.whole(Tensor x, int k) -> Tensor",
        "- func: f.whole(Tensor x, int k) -> Tensor\n"
        "- func: f.any(Tensor x, Scalar k) -> Tensor",
    ),
)
FORWARD_RULES = (FORWARD_MISSING, FORWARD_DIFFERS, FORWARD_CAPTURED)

_HELP = "upgrade whatever loads programs before saving any that use this, then waive it"


def forward(baseline: Library, current: Library) -> list[Finding]:
    comparison = Comparison(current, baseline, SAVED)
    findings = [
        seen_forward(difference, operator, baseline, current)
        for operator in current.operators
        for difference in comparison.differences(operator)
    ]
    return [*findings, *_class_findings(baseline, current)]


def _class_findings(baseline: Library, current: Library) -> Iterator[Finding]:
    by_type = {declared.type: declared for declared in baseline.classes}
    for saved in current.classes:
        earlier, name = by_type.get(saved.type), saved.type.name
        if earlier is None:
            rule, message = FORWARD_MISSING, f"the baseline has no class `{name}`"
        elif class_problem(saved, earlier):
            fields = ", ".join(map(str, earlier.fields))
            rule, message = (
                FORWARD_DIFFERS,
                f"the baseline's class is `{name}({fields})`",
            )
        else:
            continue
        found = rule.at(saved.text.span, message, _HELP)
        yield Finding(found, name, ("export", "torchscript"))


def seen_forward(
    difference: Difference, operator: Operator, baseline: Library, current: Library
) -> Finding:
    """`operator` is the current one, and `difference` leads to the baseline's."""
    diagnostic = _reworded(difference, operator, baseline)
    return replace(finding(difference, operator, current), diagnostic=diagnostic)


def _reworded(
    difference: Difference, operator: Operator, baseline: Library
) -> Diagnostic:
    name, earlier = operator.name.local, baseline.by_name.get(operator.name)
    if earlier is None:
        rule, message = FORWARD_MISSING, f"the baseline has no `{name}`"
    elif difference.diagnostic.rule is CALL_CAPTURED:
        rule = FORWARD_CAPTURED
        message = f"the baseline loads some calls of `{name}` by {difference.subject}"
    else:
        rule = FORWARD_DIFFERS
        schema = str(earlier.schema).partition("::")[2]
        message = f"the baseline's `{schema}` differs in {difference.subject}"
    return rule.at(operator.text.span, message, _HELP)
