"""Compares what two operators make of one argument: type, default and writes."""

from collections.abc import Iterator

from opsmith.compat.binding import Fit, fit
from opsmith.compat.calls import EVERYONE, EXPORTS, Caller, call_of
from opsmith.compat.finding import Difference, change, for_each
from opsmith.compat.samples import NONE, TEXT, Sample
from opsmith.diagnostics import Rule
from opsmith.model import Operator
from opsmith.schema import Argument, ListType, Type, Value, required

ARGUMENT_TYPE_CHANGED = Rule(
    "argument-type-changed",
    """An argument refuses or misreads values that its old type was meant for.

    Each consumer binds by its own rules. TorchScript does not take an `int` for a
    `float`. `torch.ops` repeats a lone number for `int[2]` but not for `SymInt[2]`,
    and reads a number as a `bool` or a `ScalarType`. `torch.export` cannot pass a
    symbolic size for an `int`. Changes that every value survives are safe, such as
    `int` to `int?`, `SymInt`, `Scalar` or `int[1]`.""",
    change(
        "- func: f(Tensor x, int k) -> Tensor", "- func: f(Tensor x, float k) -> Tensor"
    ),
)
DEFAULT_CHANGED = Rule(
    "default-changed",
    """A default has another value, which calls that omit the argument now get.

    Saved programs change too, since they do not record defaults. Another spelling of
    the same value is safe.""",
    change(
        "- func: f(Tensor x, int k=2) -> Tensor",
        "- func: f(Tensor x, int k=5) -> Tensor",
    ),
)
DEFAULT_REMOVED = Rule(
    "default-removed",
    """An argument that had a default is now required.""",
    change(
        "- func: f(Tensor x, int k=2) -> Tensor", "- func: f(Tensor x, int k) -> Tensor"
    ),
)
MUTABILITY_CHANGED = Rule(
    "mutability-changed",
    """An operator writes to other arguments than it did.

    A new write changes tensors that callers go on using. A `torch.export` program
    that was made functional records which arguments are written to, so it also fails
    to load when a `!` is removed, or comes with a new optional argument.""",
    change("- func: f(Tensor x) -> Tensor", "- func: f(Tensor(a!) x) -> Tensor"),
)


def meaning_differences(
    old: Operator, new: Operator, pairs: dict[str, Argument]
) -> Iterator[Difference]:
    for was in old.schema.arguments:
        if now := pairs.get(was.name):
            yield from _type(old, new, was, now)
            yield from _default(old, new, was, now)
            yield from _mutability(old, new, was, now)
    kept = {argument.name for argument in pairs.values()}
    for now in new.schema.mutable_arguments:
        if now.name not in kept and now.default:
            message = f"`{old.name.local}` writes to its new argument `{now.name}`"
            help = "add an overload that takes it"
            yield Difference(
                MUTABILITY_CHANGED.at(new.span_of(now), message, help),
                f"writing to `{now.name}`",
                for_each(EXPORTS, call_of(old.schema.arguments)),
            )


def _size(type: Type) -> int | None:
    inner = required(type)
    return inner.size if isinstance(inner, ListType) else None


def _fate(
    caller: Caller, value: Sample, was: Argument, now: Argument, new: Operator
) -> Fit:
    how, size = fit(caller.binder, now.type, value), _size(now.type)
    if size is None or value == NONE:
        return how
    if new.structure and value.items and len(value.items) != size:
        return Fit.REFUSED  # The wrapper holds a list to its declared length.
    return how if _size(was.type) in (None, size) else how & ~Fit.KEEPS_MEANING


def _type(
    old: Operator, new: Operator, was: Argument, now: Argument
) -> Iterator[Difference]:
    lost: dict[Caller, Sample] = {}
    silent = False
    for caller in Caller if was.type != now.type else ():
        for value in caller.values(was.type):
            how = _fate(caller, value, was, now, new)
            if Fit.KEEPS_MEANING not in how:
                lost.setdefault(caller, value)
                # None for a Tensor and text for a Device bind, only to fail later.
                fails = value == TEXT or (value == NONE and now.holds_tensors)
                silent |= bool(how) and not fails
    if lost:
        message = (
            f"`{was.name}` of `{old.name.local}` was `{was.type}` and is `{now.type}`"
        )
        help = f"keep `{was.type}`, and add a later overload that takes `{now.type}`"
        yield Difference(
            ARGUMENT_TYPE_CHANGED.at(new.span_of(now), message, help),
            f"the type of `{was.name}`",
            {c: call_of(old.schema.arguments, was, value) for c, value in lost.items()},
            silent,
        )


def _is_same_value(old: Value, new: Value, was: Argument, now: Argument) -> bool:
    if isinstance(new, tuple) and not isinstance(old, tuple):
        return _size(now.type) == len(new) and set(new) == {old}
    # A Scalar keeps its kind, and 1 and 1.0 promote a tensor's dtype differently.
    are_scalars = {str(required(a.type)) for a in (was, now)} == {"Scalar"}
    return old == new and (not are_scalars or type(old) is type(new))


def _default(
    old: Operator, new: Operator, was: Argument, now: Argument
) -> Iterator[Difference]:
    if was.default is None:
        return
    where = f"`{was.name}` of `{old.name.local}`"
    if now.default is None:
        rule, help = DEFAULT_REMOVED, f"keep `={was.default.text}`"
        message = f"{where} no longer has a default"
    elif not _is_same_value(was.default.value, now.default.value, was, now):
        rule = DEFAULT_CHANGED
        message = f"{where} defaults to `{now.default.text}`, not `{was.default.text}`"
        help = f"keep `={was.default.text}`, and let callers ask for the new value"
    else:
        return
    yield Difference(
        rule.at(new.span_of(now), message, help),
        f"the default of `{was.name}`",
        for_each(EVERYONE, call_of(old.schema.arguments)),
        silent=rule is DEFAULT_CHANGED,
    )


def _mutability(
    old: Operator, new: Operator, was: Argument, now: Argument
) -> Iterator[Difference]:
    if was.is_mutable != now.is_mutable:
        verb = "now writes" if now.is_mutable else "no longer writes"
        message = f"`{old.name.local}` {verb} to `{was.name}`"
        help = f"keep `{was}`, and give the new behaviour another name"
        callers = EVERYONE if now.is_mutable else EXPORTS
        yield Difference(
            MUTABILITY_CHANGED.at(new.span_of(now), message, help),
            f"writing to `{was.name}`",
            for_each(callers, call_of(old.schema.arguments, was)),
            silent=now.is_mutable,
        )
