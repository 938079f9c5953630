"""Reports calls that find no operator under their name, or find another one."""

from collections.abc import Mapping, Set

from opsmith.compat.calls import Caller, call_of, entry_point
from opsmith.compat.finding import Difference, change, for_each
from opsmith.compat.search import Capture
from opsmith.diagnostics import Rule, Severity
from opsmith.model import Operator

OPERATOR_REMOVED = Rule(
    "operator-removed",
    """No overload of an operator is left.

    To rename one, list its old name under `formerly`. To retire one, mark it
    `deprecated` for a release first.""",
    change("- func: f(Tensor x) -> Tensor", "- func: g(Tensor x) -> Tensor"),
)
OVERLOAD_REMOVED = Rule(
    "overload-removed",
    """An overload is gone, or has another overload name.

    Python and TorchScript choose an overload by its arguments, so they keep working
    if another takes all the same calls. `torch.ops.ns.op.name`, C++ lookups and saved
    `torch.export` programs use the name, which is `default` for an unnamed overload.
    `formerly` keeps the old name registered.""",
    change(
        "- func: f(Tensor x) -> Tensor",
        "- func: f.tensor(Tensor x) -> Tensor\n- func: f.list(Tensor[] xs) -> Tensor",
    ),
)
DEPRECATED_REMOVED = Rule(
    "deprecated-removed",
    """An overload that the baseline marks `deprecated` is gone.

    Its callers break as they would for any other, but they have had notice.""",
    change("- func: f(Tensor x) -> Tensor\n  deprecated: Use g.", "[]"),
    Severity.WARNING,
)
PYTHON_NAME_CHANGED = Rule(
    "python-name-changed",
    """An overload is no longer where Python callers found it.

    `python_module` says which module has the function, and `variants` whether there
    is a function, a method or both.""",
    change(
        "- func: f(Tensor x) -> Tensor",
        "- func: f(Tensor x) -> Tensor\n  python_module: linalg",
    ),
)
CALL_CAPTURED = Rule(
    "call-captured",
    """A call that ran one overload now runs another.

    Overloads are tried in the order in which they are written, and the first that
    binds wins, so a new, moved or widened overload can take calls from a later one.
    `torch.ops` converts freely: a number fits a `bool`, and a one-element tensor fits
    a number. TorchScript and the generated function try conversions only after every
    overload has failed without them, so there even a later overload that takes a
    `Tensor` captures the tensors that were passed for a number. TorchScript then
    chooses again by the types alone, so an earlier overload with as many arguments of
    the same types captures a call, whatever their names and even after a `*`.

    `torch.ops` can also raise at an earlier overload that does not bind: when it gets
    other text for a `Device`, or two values for an argument that has a default.""",
    change(
        "- func: f.real(Tensor x, float k) -> Tensor",
        "- func: f.whole(Tensor x, int k) -> Tensor\n"
        "- func: f.real(Tensor x, float k) -> Tensor",
    ),
)


def removed(
    old: Operator,
    callers: Set[Caller],
    *,
    has_siblings: bool,
    heir: Operator | None,
    renamed_to: Operator | None,
    silent: bool,
) -> Difference:
    """`heir` takes the calls that name no overload; `renamed_to` has its signature."""
    name, is_unnamed = old.name.local, not old.name.overload
    rule, message = OPERATOR_REMOVED, f"`{name}` is gone"
    help = "keep it, and mark it `deprecated` for a release before it goes"
    if has_siblings:
        rule = OVERLOAD_REMOVED
        overload = "the unnamed overload" if is_unnamed else "the overload"
        message = f"{overload} `{name}` is gone"
        if heir:
            by_name = f"{name}.default" if is_unnamed else name
            message += (
                f": Python and TorchScript calls now run `{heir.name.local}`, but"
                f" `{by_name}`, C++ lookups by name and saved `torch.export` programs"
                " find nothing"
            )
        else:
            message += ", and no other takes all of its calls"
    if renamed_to:
        keep = "the unnamed overload" if is_unnamed and has_siblings else "the name"
        help = f"keep {keep}, or {_formerly(old, renamed_to)}"
    if old.deprecated:
        rule, help = DEPRECATED_REMOVED, "list it in the release notes"
    return Difference(
        rule.at(old.text.span, message, help),
        "its name",
        for_each(callers, call_of(old.schema.arguments)),
        silent,
    )


def _formerly(old: Operator, new: Operator) -> str:
    name = old.name.local if old.name.namespace == new.name.namespace else old.name
    if new.is_entry:
        return f"add `formerly: {name}` to `{new.name.local}`"
    mapping = f"{{{name}: {new.name.local}}}"
    return f"add `formerly: {mapping}` to the entry at line {new.text.span.line}"


def python_name_changed(old: Operator, new: Operator, caller: Caller) -> Difference:
    was, now = entry_point(caller, old), entry_point(caller, new)
    if now is not None:
        message = f"`{old.name.local}` moved from `{was}` to `{now}`"
        help = "remove `python_module`"
        if old.python_module:
            help = f"keep `python_module: {old.python_module}`"
    else:
        variant = "method" if caller is Caller.METHOD else "function"
        message = f"`{old.name.local}` is no longer the {variant} `{was}`"
        help = f"keep `{variant}` in `variants`"
    return Difference(
        PYTHON_NAME_CHANGED.at(new.text.span, message, help),
        "its Python name",
        {caller: call_of(old.schema.arguments)},
    )


def captured(
    old: Operator, captures: Mapping[Caller, Capture], is_ahead: bool
) -> Difference:
    """The captures are all by one overload."""
    by = next(iter(captures.values())).by
    is_silent = not all(capture.raises for capture in captures.values())
    verb = "takes" if is_silent else "raises on"
    message = f"`{by.name.local}` now {verb} calls that ran `{old.name.local}`"
    help = "make it an operator of another name"
    if is_ahead:
        help = f"move it after `{old.name.local}`, or {help}"
    return Difference(
        CALL_CAPTURED.at(by.text.span, message, help),
        f"running `{by.name.local}` instead",
        {caller: capture.call for caller, capture in captures.items()},
        is_silent,
    )
