"""What each name stands for at one point of a rule."""

import ast
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from opsmith.diagnostics import Report
from opsmith.meta.builtins import Builtin
from opsmith.meta.definitions import Definitions
from opsmith.meta.syntax import Block
from opsmith.meta.values import apply
from opsmith.model.shape_rule import Apply, Expression, Function, Local, ValueType


class AlreadyReported(Exception):
    """A name whose assignment was a mistake has been used."""


@dataclass(frozen=True, slots=True)
class Unusable:
    """A name that exists but has no value to give. Without a problem, it is silent."""

    problem: str = ""
    help: str = ""


Binding = Expression | Unusable


@dataclass
class Compilation:
    """What a rule and the helpers that it calls have in common."""

    definitions: Definitions
    report: Report
    check_helper: Callable[["Scope", ast.FunctionDef, tuple[Local, ...]], Function]
    functions: Mapping[str, Builtin]
    fake_tensor: Expression | None = None
    """Where sizes that depend on data come from, in a rule that may have them."""
    has_dynamic_sizes: bool = False
    helpers: dict[tuple[str, tuple[ValueType, ...]], Function] = field(
        default_factory=dict
    )
    in_progress: list[str] = field(default_factory=list)
    _serials: "itertools.count[int]" = field(default_factory=lambda: itertools.count(1))

    def temporary(self, type: ValueType, name: str) -> Local:
        return Local(type, name, next(self._serials))


@dataclass(frozen=True)
class Scope:
    compilation: Compilation
    block: Block
    names: dict[str, Binding]

    def branch(self, **bindings: Binding) -> "Scope":
        return replace(self, names=self.names | bindings)

    def assuming(self, test: ast.expr, outcome: bool) -> "Scope":
        """A branch in which `is None` tests within `test` have narrowed their names."""
        scope = self.branch()
        scope.assume(test, outcome)
        return scope

    def assume(self, test: ast.expr, outcome: bool) -> None:
        match test:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                self.assume(operand, not outcome)
            case ast.BoolOp(op=op, values=values) if isinstance(op, ast.And) == outcome:
                for value in values:
                    self.assume(value, outcome)
            case ast.Compare(
                left=ast.Name(id=name),
                ops=[op],
                comparators=[ast.Constant(value=None)],
            ) if isinstance(op, ast.IsNot if outcome else ast.Is):
                self._narrow(name)
            case ast.Name(id=name) if outcome:
                self._narrow(name)

    def _narrow(self, name: str) -> None:
        value = self.names.get(name, Unusable())
        if not isinstance(value, Unusable) and value.type.is_optional:
            self.names[name] = apply(value.type.required, "value", value)


def unnarrowed(binding: Expression) -> Expression:
    if isinstance(binding, Apply) and binding.operation == "value":
        return binding.operands[0]
    return binding
