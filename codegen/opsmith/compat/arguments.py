"""Compares which arguments two operators have, and where."""

from collections.abc import Iterator

from opsmith.compat.calls import EVERYONE, Call, Caller, call_of
from opsmith.compat.finding import Difference, change, for_each
from opsmith.compat.packet import Packet
from opsmith.diagnostics import Rule
from opsmith.model import Operator
from opsmith.schema import Argument

ARGUMENT_ADDED = Rule(
    "argument-added",
    """An operator has a new argument that earlier calls do not pass.

    A new argument is safe when it has a default and comes after the other positional
    ones, or is keyword-only.""",
    change("- func: f(Tensor x) -> Tensor", "- func: f(Tensor x, int k) -> Tensor"),
)
ARGUMENT_REMOVED = Rule(
    "argument-removed",
    """An argument is gone.

    Calls that pass it fail, or pass their value to the argument that took its place.
    A saved `torch.export` program drops the value without an error.""",
    change("- func: f(Tensor x, int k=2) -> Tensor", "- func: f(Tensor x) -> Tensor"),
)
ARGUMENT_RENAMED = Rule(
    "argument-renamed",
    """An argument has another name.

    Any argument can be passed by keyword, and a saved `torch.export` program records
    them all by name. If the argument has a default, such a program runs with that
    default instead of the saved value.""",
    change("- func: f(Tensor x) -> Tensor", "- func: f(Tensor input) -> Tensor"),
)
ARGUMENT_MOVED = Rule(
    "argument-moved",
    """A positional argument is at another position.

    Where the types allow it, calls go on with their values in the wrong arguments.
    Keyword-only arguments can be reordered freely.""",
    change(
        "- func: f(Tensor x, int k=2) -> Tensor",
        "- func: f(Tensor x, int bias=0, int k=2) -> Tensor",
    ),
)
ARGUMENT_KEYWORD_ONLY = Rule(
    "argument-keyword-only",
    """A positional argument can now only be passed by keyword.""",
    change(
        "- func: f(Tensor x, int k=2) -> Tensor",
        "- func: f(Tensor x, *, int k=2) -> Tensor",
    ),
)


def counterparts(old: Operator, new: Operator) -> dict[str, Argument]:
    """For each old name, the new argument of that name or else in that place."""
    before, after = old.schema.arguments, new.schema.arguments
    by_name = {argument.name: argument for argument in after}
    pairs = {a.name: by_name[a.name] for a in before if a.name in by_name}
    kept = set(pairs)
    for keyword_only in (False, True):
        for was, now in zip(
            (a for a in before if a.keyword_only == keyword_only),
            (a for a in after if a.keyword_only == keyword_only),
            strict=False,
        ):
            if was.name not in kept and now.name not in kept:
                pairs[was.name] = now
    return pairs


def argument_differences(
    old: Operator, new: Operator, pairs: dict[str, Argument]
) -> Iterator[Difference]:
    kept = {argument.name for argument in pairs.values()}
    added = [a for a in new.schema.arguments if a.name not in kept and not a.default]
    removed = [a for a in old.schema.arguments if a.name not in pairs]
    yield from (_added(old, new, argument) for argument in added)
    yield from (_removed(old, new, argument) for argument in removed)
    for was in old.schema.arguments:
        if now := pairs.get(was.name):
            if now.name != was.name:
                yield _renamed(old, new, was, now)
            if now.keyword_only and not was.keyword_only:
                yield _keyword_only(old, new, was, now)
    yield from _moved(old, new, pairs, {argument.name for argument in added})


def _still_binds(call: Call, new: Operator) -> bool:
    return Packet(Caller.PACKET, [new]).resolve(call) is not None


def _added(old: Operator, new: Operator, now: Argument) -> Difference:
    message = f"`{old.name.local}` now requires `{now.name}`"
    help = "give it a default and put it last, or add an overload that takes it"
    return Difference(
        ARGUMENT_ADDED.at(new.span_of(now), message, help),
        f"requiring `{now.name}`",
        for_each(EVERYONE, call_of(old.schema.arguments)),
    )


def _removed(old: Operator, new: Operator, was: Argument) -> Difference:
    message = f"`{old.name.local}` no longer takes `{was.name}`"
    help = f"keep `{was}`, even if it is ignored, or add an overload without it"
    return Difference(
        ARGUMENT_REMOVED.at(new.text.span, message, help),
        f"not taking `{was.name}`",
        for_each(EVERYONE, call_of(old.schema.arguments, was, by_keyword=True)),
        silent=True,
    )


def _renamed(old: Operator, new: Operator, was: Argument, now: Argument) -> Difference:
    message = f"`{old.name.local}` now calls its argument `{was.name}` `{now.name}`"
    callers = EVERYONE if was.keyword_only else EVERYONE - {Caller.SAVED_SCRIPT}
    if was.name == "self":
        callers -= {Caller.METHOD}
    return Difference(
        ARGUMENT_RENAMED.at(new.span_of(now), message, f"keep the name `{was.name}`"),
        f"the name of `{was.name}`",
        for_each(callers, call_of(old.schema.arguments, was, by_keyword=True)),
        silent=now.default is not None,
    )


def _keyword_only(
    old: Operator, new: Operator, was: Argument, now: Argument
) -> Difference:
    message = f"`{was.name}` of `{old.name.local}` is now keyword-only"
    call = call_of(old.schema.arguments, was)
    return Difference(
        ARGUMENT_KEYWORD_ONLY.at(new.span_of(now), message, "keep it before the `*`"),
        f"taking `{was.name}` only by keyword",
        for_each(EVERYONE, call),
        _still_binds(call, new),
    )


def _moved(
    old: Operator, new: Operator, pairs: dict[str, Argument], added: set[str]
) -> Iterator[Difference]:
    """The first argument that moved, unless another finding says why it did."""
    before, after = old.schema.arguments, new.schema.arguments
    for position, was in enumerate(before):
        now = pairs.get(was.name)
        if now is None or now.keyword_only or was.keyword_only:
            return
        if after[position].name in added:
            return
        if after[position] is not now:
            message = (
                f"`{was.name}` of `{old.name.local}` moved from position"
                f" {position + 1} to {after.index(now) + 1}"
            )
            help = "keep the order, and put new arguments last or after a `*`"
            call, callers = call_of(before, was), EVERYONE
            if _leading_names(before, before) == _leading_names(after, before):
                callers -= {Caller.SAVED_EXPORT}  # It sorts its values by name.
            yield Difference(
                ARGUMENT_MOVED.at(new.span_of(now), message, help),
                f"the position of `{was.name}`",
                for_each(callers, call),
                _still_binds(call, new),
            )
            return


def _leading_names(
    arguments: tuple[Argument, ...], old: tuple[Argument, ...]
) -> list[set[str]]:
    """The names that each positional call of `old` would fill among `arguments`."""
    positional = [argument for argument in old if not argument.keyword_only]
    required = sum(not argument.default for argument in positional)
    counts = range(required, len(positional) + 1)
    return [{argument.name for argument in arguments[:count]} for count in counts]
